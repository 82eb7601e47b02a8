"""The one pool of processes, which runs, studies and contests share."""

import json
import multiprocessing
import os
import signal
import subprocess
import sys
import sysconfig
import time
from contextlib import closing

import psutil
import pytest

from katan_agents import user_code
from katan_agents.parallel.messages import CannotTravel
from katan_agents.parallel.processes import Process, Processes, barrier, tell, when_asked_to_stop

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="it has no such signals")


@pytest.fixture(scope="module")
def process():
    with closing(Process()) as started:
        yield started


def call(process, function, hear=pytest.fail):
    process.begin(function)
    return process.result(hear)


def test_what_python_prints_as_it_starts_stays_out_of_the_calls(tmp_path, monkeypatch, capfd):
    (tmp_path / "sitecustomize.py").write_text("print('Welcome to the cluster', flush=True)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    with closing(Processes(1)) as others:
        others.begin_each(lambda word: print(word) or barrier() or word, [["mine"]])
        others.barrier()
        assert others.results() == ["mine"]
    assert capfd.readouterr().out.splitlines() == ["Welcome to the cluster", "mine"]


def test_news_comes_before_the_error_which_keeps_its_cause(process):
    def fail():
        tell("half done")
        raise ValueError("outer") from KeyError("inner")

    heard = []
    with pytest.raises(ValueError, match="outer") as caught:
        call(process, fail, heard.append)
    assert heard == ["half done"]
    assert repr(caught.value.__cause__) == "KeyError('inner')"
    assert "in fail" in caught.value.__notes__[0]


def test_what_cannot_be_pickled_either_way_leaves_the_process_usable(process):
    with pytest.raises(CannotTravel, match="generator"):
        process.begin(print, (each for each in ()))
    with pytest.raises(TypeError, match="generator"):
        call(process, lambda: (each for each in ()))
    assert call(process, os.getpid) != os.getpid()


@posix_only
def test_signals_are_for_the_parent_but_still_end_what_a_users_code_starts(process):
    def terminated():
        program = subprocess.Popen(["sleep", "600"])
        program.terminate()
        context = multiprocessing.get_context("fork")
        has_begun = context.Event()
        fork = context.Process(target=lambda: (has_begun.set(), time.sleep(600)))
        fork.start()
        has_begun.wait()
        fork.terminate()
        fork.join(60)
        return program.wait(60), fork.exitcode

    pid = call(process, os.getpid)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        os.kill(pid, number)
    assert call(process, terminated) == (-signal.SIGTERM, -signal.SIGTERM)


def test_a_request_to_stop_waits_for_a_listener_and_closing_ends_the_whole_family():
    def work():
        command = [sys.executable, "-c", "import time; time.sleep(600)"]
        when_asked_to_stop(lambda: tell(subprocess.Popen(command).pid))
        time.sleep(600)

    with closing(Process()) as process:
        process.ask_to_stop()
        process.begin(work)
        grandchild = psutil.Process(process.receive()[1])
    _, left = psutil.wait_procs([grandchild], timeout=1)
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in left)


def test_the_standard_library_is_not_the_users_code_under_another_name(tmp_path, monkeypatch):
    """Homebrew's Python names it by a link, and imports from where the link leads."""
    monkeypatch.setattr(sysconfig, "get_path", lambda *_: str(tmp_path))
    user_code.is_users_own.cache_clear()
    own = user_code.own_modules()
    assert json not in own and sys.modules[__name__] in own
