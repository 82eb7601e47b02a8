"""The pages in a real browser: Chromium, or with KATAN_BROWSER=firefox the Firefox on the PATH.

Set KATAN_SCREENSHOTS to a folder to keep pictures of them.
"""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest
import uvicorn

from katan_agents.web.server import make_app

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=240_000)  # the first analysis or move may have to compile
BROWSER = os.environ.get("KATAN_BROWSER", "chromium")
PROGRAMS = {
    "chromium": ("chromium", "chromium-browser", "google-chrome"),
    "firefox": ("firefox-esr", "firefox"),
}
PHONE = {"width": 390, "height": 740}
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    program = next(filter(None, map(shutil.which, PROGRAMS[BROWSER])), None)
    if not program:
        is_required = os.environ.get("CI") or "KATAN_BROWSER" in os.environ
        (pytest.fail if is_required else pytest.skip)(f"no {BROWSER} on PATH")
    settings = {"executable_path": program, "downloads_path": _downloads(tmp_path_factory)}
    with playwright.sync_playwright() as driver:
        if BROWSER == "firefox":  # this channel drives a stock build, by WebDriver BiDi
            yield driver.firefox.launch(**settings, channel="moz-firefox")
        else:
            yield driver.chromium.launch(**settings, args=QUIET)


def _new_context(browser):
    context = browser.new_context(viewport={"width": 1366, "height": 680})
    context.add_init_script("if (location.port) localStorage.pace ??= '0'")
    return context


@pytest.fixture(scope="module")
def context(browser):
    """Shared, since one costs more than most tests do. An idle tab keeps its window open."""
    with _new_context(browser) as context:
        context.new_page()
        yield context


@pytest.fixture
def clock(page):
    """The page's, stopped."""
    page.clock.install(time=0)
    page.clock.pause_at(1)
    return page.clock


@pytest.fixture
def page(browser, request):
    """Fails the test on an error in a script, or a request to any other machine."""
    with ExitStack() as stack:
        if BROWSER == "firefox" or "clock" in request.fixturenames:  # a clock is its context's
            context = stack.enter_context(_new_context(browser))
        else:
            context = request.getfixturevalue("context")
        page, faults, fetched = stack.enter_context(context.new_page()), [], []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: fetched.append(request.url))
        yield page
        page.evaluate("if (location.port) localStorage.clear()")
    if os.environ.get("KATAN_SCREENSHOTS"):  # Playwright adds a style to take them
        faults = [fault for fault in faults if "style-src-elem" not in str(fault)]
    assert not faults, faults
    assert all(url.startswith("http://127.0.0.1:") for url in fetched)


def _downloads(tmp_path_factory):
    return tmp_path_factory.getbasetemp() / "downloads"


def await_download(page, tmp_path_factory, content):
    """Looks in the folder, since Firefox tells Playwright nothing of a download from a blob."""
    for _ in range(2400):
        with suppress(FileNotFoundError):  # it is renamed when it is whole
            if any(file.read_bytes() == content for file in _downloads(tmp_path_factory).iterdir()):
                return
        page.wait_for_timeout(100)
    pytest.fail("no such download")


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


def fail_once(page, path, how="unsent"):
    """The page's next request for this path is lost, or its answer is, or it gets a status."""
    script = f"""{{
      const real = window.fetch;
      let isDue = true;
      window.fetch = async (path, options) => {{
        if (!isDue || !path.startsWith("{path}")) return real(path, options);
        isDue = false;
        window.failures = (window.failures ?? 0) + 1;
        if ("{how}" === "500") return new Response("Internal Server Error", {{ status: 500 }});
        if ("{how}" === "unanswered") await real(path, options);
        throw new TypeError("Failed to fetch");
      }};
    }}"""
    page.add_init_script(script)
    page.evaluate(f"() => {script}")


def hold_requests(page, path):
    """Requests for this path stay in `waiting`, until the script `release()` answers the first."""
    page.evaluate(
        """(path) => {
          const real = window.fetch;
          window.waiting = [];
          const hold = (all) => new Promise((answer) => waiting.push(async () => {
            const content = await (await real(...all)).json();
            answer({ ok: true, json: async () => content });
          }));
          window.fetch = (...all) => all[0].startsWith(path) ? hold(all) : real(...all);
          window.release = () => waiting.shift()();
        }""",
        path,
    )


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
