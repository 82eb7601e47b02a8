"""The pages in real Chromium. Set KATAN_SCREENSHOTS to a folder to keep pictures of them."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
import uvicorn

from katan_agents.web.server import make_app

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=240_000)  # the first analysis or move may have to compile
CHROMIUM = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@pytest.fixture(scope="module")
def browser():
    if not (CHROMIUM or os.environ.get("CI")):
        pytest.skip("no Chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture
def page(browser):
    """Fails the test on an error in a script, or a request to any other machine."""
    with browser.new_context(viewport={"width": 1366, "height": 680}) as context:
        context.add_init_script("localStorage.pace ??= '0'")
        page, faults, fetched = context.new_page(), [], []
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: fetched.append(request.url))
        yield page
    assert faults == []
    assert all(url.startswith("http://127.0.0.1:") for url in fetched)


class Site:
    """A server in this process. Showing other routes on it is, to a page, a restart."""

    def __init__(self, port):
        self._port = port

    def show(self, routes, file):
        secret = secrets.token_hex(4)
        self.address = f"http://127.0.0.1:{self._port}/{secret}/"
        self._app = make_app(routes, file, secret)

    async def __call__(self, scope, receive, send):
        await self._app(scope, receive, send)


@pytest.fixture(scope="module")
def site():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        site = Site(listener.getsockname()[1])
        server = uvicorn.Server(uvicorn.Config(site, log_level="warning", lifespan="off"))
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        yield site
        server.should_exit = True
        thread.join()


@contextmanager
def command(*arguments):
    """The address at which a `katan` command serves its page."""
    words = [sys.executable, "-m", "katan_agents", *map(str, arguments), "--no-browser"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


def photograph(page, name):
    if folder := os.environ.get("KATAN_SCREENSHOTS"):
        page.screenshot(path=Path(folder) / f"{name}.png", full_page=True)


def cut_off(page):
    """The boxes that reach past the window, or whose content reaches past them."""
    return page.evaluate(
        """[...document.querySelectorAll("header, main, section, .box")]
        .filter((box) => box.getBoundingClientRect().right > innerWidth
          || box.scrollWidth > box.clientWidth + 1)
        .map((box) => box.id || box.className || box.tagName)"""
    )
