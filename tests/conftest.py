import os
import signal
import sys
from collections import Counter

import pytest
from endpoints import endpoint  # noqa: F401
from helpers import make_position

os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
os.environ.setdefault("OMP_NUM_THREADS", "1")  # the tests keep every core busy, which stalls torch
# A shell starts a background job with Ctrl-C ignored, and some tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    """One process compiles the agents while the other tests the engine. Large files come next."""
    sizes = Counter(item.path for item in items)
    items.sort(key=lambda item: -sizes[item.path])
    items.sort(key=lambda item: "test_katan_env" not in item.path.parts)
    items.sort(key=lambda item: item.path.name != "test_analyse.py")


@pytest.fixture(autouse=True)
def _no_module_is_named_yet(monkeypatch):
    """Each test is a command of its own, to which the user has named no module."""
    if user_code := sys.modules.get("katan_agents.user_code"):
        monkeypatch.setattr(user_code, "_named_by_user", {})


@pytest.fixture
def position():
    return make_position


@pytest.fixture
def forks(monkeypatch):
    """The other processes of a run or a contest start at once, with torch imported already."""
    import forked

    if forked.IS_POSSIBLE:
        target = "katan_agents.parallel.processes.Process.__init__"
        monkeypatch.setattr(target, forked.start_by_fork)


@pytest.fixture
def hangups():
    """SIGHUP as in a terminal, here and in new processes, even if the tests run under nohup."""
    if not hasattr(signal, "SIGHUP"):
        pytest.skip("this system has no such signal")
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    yield
    signal.signal(signal.SIGHUP, before)
