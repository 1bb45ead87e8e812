"""Run by .ci/check-endpoints, with a kind of folder and the Python of the toolkit's environment.

It publishes to the stand-in Hub, and starts the toolkit as its entrypoint does: from a folder, and from a model's id.
"""

from tests.conftest import HUB  # isort: skip

import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx
import numpy as np
from huggingface_hub import snapshot_download

import likewise
from tests.tiny import FIXTURES, PAIRS

SOURCES = {"model": "conflicts", "export": "int8", "ensemble": "vote"}


def ask_toolkit(python, folder, **environment):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    app = "huggingface_inference_toolkit.webservice_starlette:app"
    environment = os.environ | {"HF_MODEL_DIR": str(folder), "HF_TASK": "custom"} | environment
    command = [python, "-m", "uvicorn", app, "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, env=environment, cwd=folder.parent) as server:
        try:
            for _ in range(120):
                assert server.poll() is None, "the toolkit crashed as it started"
                with suppress(httpx.ConnectError):
                    reply = httpx.post(f"http://127.0.0.1:{port}/", json={"inputs": PAIRS[:20]}, timeout=60)
                    return reply.raise_for_status().json()
                time.sleep(1)
            raise TimeoutError("the toolkit did not start")
        finally:
            server.kill()


kind, python = sys.argv[1:]
matcher = likewise.Matcher.from_pretrained(FIXTURES / "format-2" / SOURCES[kind])
likewise.publish(matcher, f"me/{kind}", public=True)
with tempfile.TemporaryDirectory() as scratch:
    mounted = Path(snapshot_download(f"me/{kind}", local_dir=Path(scratch) / "mounted"))
    subprocess.run([python, "-m", "pip", "install", "--quiet", "-r", mounted / "requirements.txt"], check=True)
    for said in (ask_toolkit(python, mounted), ask_toolkit(python, Path(scratch) / "by-id", HF_MODEL_ID=f"me/{kind}")):
        probabilities = [list(each["probabilities"].values()) for each in said]
        np.testing.assert_allclose(probabilities, matcher.predict(PAIRS[:20]).probabilities, atol=1e-3)
HUB.shutdown()
print(f"{kind}: starts in the toolkit and agrees")
