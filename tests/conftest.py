"""The Hub is a stand-in on loopback, which serves tiny models under the real names."""

import json
import os
import shutil
import socket
import sys
import tempfile
from functools import cache
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from tests.hub import TOKEN, Hub

# The Hub client reads these as it is imported.
HUB, HOME = Hub(), tempfile.TemporaryDirectory()
_BEFORE = {name: value for name, value in os.environ.items() if name.startswith(("HF_", "HUGGING"))}
# For the tests that download a real model in a process of their own. Workers inherit it from the first process.
REAL_HUB = json.loads(os.environ.setdefault("LIKEWISE_TESTS_REAL_HUB", json.dumps(_BEFORE)))
for name in _BEFORE:
    del os.environ[name]
os.environ |= {"HF_ENDPOINT": HUB.url, "HF_HOME": HOME.name, "HF_TOKEN": TOKEN, "HF_HUB_DISABLE_XET": "1"}
os.environ |= {"HF_HUB_DISABLE_TELEMETRY": "1", "OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
# Ray reads these as it is imported. The first keeps it on loopback.
os.environ |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
# A tiny random reader would add only noise to what the rules say. The fixture `reader` turns it on.
os.environ.setdefault("LIKEWISE_FAST", "1")
# Each int8 copy takes seconds to make. The fixture `int8` turns them on.
os.environ.setdefault("LIKEWISE_INT8", "0")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def backbone(tmp_path_factory):
    from likewise.scoring import starter
    from tests.tiny import save_backbone, save_classifier

    folder = save_backbone(tmp_path_factory.mktemp("backbone"))
    english = shutil.copytree(folder, tmp_path_factory.mktemp("english"), dirs_exist_ok=True)
    (english / "README.md").write_text("---\nlanguage: en\n---\n")
    HUB.serve_folder(starter.MULTILINGUAL, folder)
    HUB.serve_folder(starter.ENGLISH, english)
    for name in (starter.ENGLISH_READER, starter.MULTILINGUAL_READER):
        HUB.serve_folder(name, save_classifier(tmp_path_factory.mktemp("reader")))
    return folder


@pytest.fixture
def reader(backbone, monkeypatch):
    """The default reader's name, with readers turned on."""
    from likewise.scoring.starter import ENGLISH_READER

    monkeypatch.delenv("LIKEWISE_FAST", raising=False)
    return ENGLISH_READER


@pytest.fixture
def int8(reader, monkeypatch):
    """The defaults that a user has: readers, and int8 copies."""
    monkeypatch.delenv("LIKEWISE_INT8")


@pytest.fixture
def hub(backbone):
    yield HUB
    HUB.refuse_uploads = False
    for name in [name for name in HUB.repos if name.startswith("me/")]:
        del HUB.repos[name]


@pytest.fixture(scope="session")
def trained(backbone, tmp_path_factory):
    """Gives the folder of a two-head model of the named architecture."""
    import likewise
    from tests.tiny import DEV, TRAIN

    root = tmp_path_factory.mktemp("trained")

    def folder(architecture):
        if not (root / architecture).exists():
            settings = {"architecture": architecture, "epochs": 1, "implies": "event:topic", "max_length": 48}
            likewise.train(TRAIN, root / architecture, dev=DEV, backbone=backbone, **settings)
        return root / architecture

    return folder


@pytest.fixture(scope="session")
def in_int8(tmp_path_factory):
    """Gives the folder of a model folder's int8 export. Tests share it, because tracing takes seconds."""
    import likewise

    @cache
    def exported(folder):
        likewise.export(folder, made := tmp_path_factory.mktemp("int8") / "export", int8=True)
        return made

    return exported


@pytest.fixture(params=["bi", "cross"])
def folder(request, trained):
    return trained(request.param)


@pytest.fixture
def matcher(folder):
    from likewise import Matcher

    return Matcher.from_pretrained(folder)


@pytest.fixture
def copy(trained, tmp_path):
    """A bi-encoder's folder that the test may change."""
    return shutil.copytree(trained("bi"), tmp_path / "model")


@pytest.fixture
def closed_port():
    """A loopback port that is ours, and that nothing listens on."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture
def ray_on_loopback(monkeypatch, tmp_path):
    """Without this file, Ray asks the clouds' metadata servers where it is."""
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    monkeypatch.setenv("HOME", str(tmp_path))


@pytest.fixture
def cli(monkeypatch, capsys, caplog):
    """Runs the command in this process. An exception that would print a traceback fails the test."""
    from likewise.cli import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["likewise", *map(str, arguments)])
        capsys.readouterr()
        caplog.clear()
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        message = stop.value.code if isinstance(stop.value.code, str) else ""
        return SimpleNamespace(code=1 if message else stop.value.code, out=out, err=err + caplog.text + message)

    return run
