"""The real command on a free loopback port, and Debian's chromium."""

import re
import shutil
import subprocess
import sys
from contextlib import contextmanager

from playwright.sync_api import sync_playwright


@contextmanager
def started(*arguments, **options):
    command = [sys.executable, "-m", "likewise", *map(str, arguments), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            address = re.search(r"http://[\d.]+:\d+", process.stdout.readline())
            assert address, "the server did not start"
            yield process, address[0]
        finally:
            process.kill()


@contextmanager
def page_at(address, width=1100):
    """Fails if the page has an error, or asks for anything from elsewhere."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "The browser tests need chromium. On Debian: apt-get install chromium"
    with sync_playwright() as playwright:
        page, faults = (
            playwright.chromium.launch(executable_path=program).new_page(viewport={"width": width, "height": 750}),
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
