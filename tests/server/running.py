"""The real command on a free loopback port, and Debian's chromium."""

import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

from playwright.sync_api import sync_playwright


@contextmanager
def started(*arguments, port=0, **options):
    command = [sys.executable, "-m", "likewise", *map(str, arguments), "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            address = re.search(r"http://[\d.]+:\d+", process.stdout.readline())
            assert address, "the server did not start"
            yield process, address[0]
        finally:
            process.kill()


@contextmanager
def behind_nginx(address, prefix, folder):
    """With nginx's defaults, which take the prefix off and rewrite Host."""
    assert shutil.which("nginx"), "The proxy tests need nginx. On Debian: apt-get install nginx-light"
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    paths = "".join(f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    server = f"server {{ listen 127.0.0.1:{port}; location {prefix}/ {{ proxy_pass {address}/; }} }}"
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; events {{}} http {{ access_log off; {paths} {server} }}"
    )
    with subprocess.Popen(["nginx", "-e", "stderr", "-c", folder / "nginx.conf"]) as process:
        try:
            for _ in range(200):
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}{prefix}/"
        finally:
            process.kill()


@contextmanager
def page_at(address, width=1100):
    """Fails if the page has an error, or asks for anything from elsewhere."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "The browser tests need chromium. On Debian: apt-get install chromium"
    with sync_playwright() as playwright:
        page, faults = (
            playwright.chromium.launch(executable_path=program)
            .new_context(viewport={"width": width, "height": 750})
            .new_page(),
            [],
        )
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("request", lambda request: request.url.startswith(address) or faults.append(request.url))
        page.goto(address)
        yield page
        assert not faults


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")
