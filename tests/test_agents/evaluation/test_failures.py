"""Agents that fail or hang, contests that are cut short, and agents in other processes."""

import csv
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest
from helpers import SAMPLES, run_python

import katan_agents
from katan_agents.cli import main
from katan_agents.evaluation import processes
from katan_agents.evaluation.matches import Block, BlockRunner
from katan_env import Game, KatanError

QUICK = {"offers_per_turn": 0, "points_to_win": 5}
ONE_WORKER = {"processes": 2, "move_timeout": 600}  # for one block, which a timeout sends there
FLAGS = ["--offers-per-turn", "0", "--points-to-win", "5", "--against", "greedy"]
BOTS = """
import os, pathlib, re, sys, time

class Tiring:
    def __init__(self, how, after=0):
        self.how, self.left = how, after
        if how == "exit at once":
            sys.exit(0)

    def act(self, seen):
        self.left -= 1
        if self.left < 0 and self.how == "crawl":
            if self.left < -30:  # by now it has told of the games that it finished
                pathlib.Path(f"crawling-{os.getpid()}").touch()
            time.sleep(0.03)
        elif self.left < 0:
            if self.how == "spin":
                re.match("(a+)+b", "a" * 99)  # compiled code, which lets no other thread run
            if self.how == "hang":
                pathlib.Path(f"hanging-{os.getpid()}").touch()
                time.sleep(600)
            {"exit": sys.exit, "crash": os._exit, "raise": lambda zero: 1 / zero}[self.how](0)
        return int(seen["action_mask"].argmax())
"""


@pytest.fixture
def bots(tmp_path, monkeypatch):
    (tmp_path / "tiring_bots.py").write_text(BOTS)
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    sys.modules.pop("tiring_bots", None)


@pytest.fixture
def new_children():
    before = set(psutil.Process().children())
    return lambda: set(psutil.Process().children()) - before


def first_legal(seen):
    return int(seen["action_mask"].argmax())


def failing_after(decisions, error):
    def fragile(seen):
        if next(left, None) is None:
            raise error
        return first_legal(seen)

    left = iter(range(decisions))
    return fragile


def games_of(report):
    rows = zip(*(c for key, c in report.results.items() if key != "agent"), strict=True)
    return set(rows)


@pytest.mark.parametrize(
    ("error", "raised"),
    [(RuntimeError("worn out"), KatanError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_finished_games_outlive_a_failure(error, raised):
    whole = katan_agents.evaluate(first_legal, "greedy", 96, **QUICK)
    fragile = failing_after(whole.agents[0].decisions - 20, error)
    with pytest.raises(raised) as stop:
        katan_agents.evaluate(fragile, "greedy", 96, **QUICK)
    report = stop.value.report
    assert (report.partial, whole.partial) == (True, False)
    assert 48 < report.games < 96
    assert games_of(report) < games_of(whole)
    assert str(report).startswith(f"PARTIAL, stopped after {report.games} games")
    if raised is KatanError:
        stop.match(r"fragile failed in game \d\d \(seed \d+\), in turn \d+, at seat \d: .*worn out")
        assert stop.value.__cause__ is error


def test_a_comparison_that_is_cut_short_keeps_the_games_that_both_finished():
    with pytest.raises(KatanError) as stop:
        katan_agents.compare("greedy", failing_after(2000, OSError()), games=400, **QUICK)
    first, second = stop.value.report.reports
    assert stop.value.report.partial
    assert first.results["game"] == second.results["game"]


@pytest.mark.parametrize(
    ("how", "flags", "reason"),
    [
        ("'exit'", "--processes 1", "in turn 0, at seat 1: it called sys.exit(0)"),
        ("'exit at once'", "--processes 1", "failed as it was loaded: it called sys.exit(0)"),
        ("'crash'", "--move-timeout 600", "ended without warning"),
    ],
)
def test_an_agent_that_exits_is_an_error(how, flags, reason, bots, capsys):
    name = f"tiring_bots:Tiring({how})"
    assert main(["evaluate", name, "--games", "48", *flags.split()]) == 2
    output = capsys.readouterr()
    assert output.out == ""
    assert name in output.err.splitlines()[-1]
    assert reason in output.err


def test_an_agent_that_never_answers_is_timed_out():
    release = threading.Event()

    def mute(seen):
        release.wait()

    with pytest.raises(KatanError, match=r"mute gave no answer .* 0.05 seconds, in game 1 "):
        katan_agents.evaluate(mute, games=4, move_timeout=0.05)
    release.set()
    settings = {"games": 4, "max_turns": 9}
    in_time = katan_agents.evaluate(first_legal, move_timeout=60, **settings)
    assert in_time == katan_agents.evaluate(first_legal, **settings)


def test_an_agent_that_hangs_in_compiled_code_is_timed_out_too(bots, monkeypatch, new_children):
    monkeypatch.setattr(processes, "_GRACE_SECONDS", 0)
    with pytest.raises(KatanError, match=r"Tiring.* gave no answer .* 0.5 seconds, in game \d "):
        katan_agents.evaluate("tiring_bots:Tiring('spin')", "random", games=4, move_timeout=0.5)
    assert not new_children()


def test_a_worker_of_a_pool_may_start_processes_too(monkeypatch):
    settings = {"against": "random", "games": 49, "max_turns": 2}
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
    alone = katan_agents.evaluate("random", **settings)
    monkeypatch.setattr("katan_agents.evaluation.running.play_here", pytest.fail)
    assert katan_agents.evaluate("random", processes=2, **settings) == alone


@contextmanager
def contest_with(name, marks, count, *flags, **settings):
    """A command with so many workers, once each has left its mark."""
    command = [sys.executable, "-m", "katan_agents", "evaluate", name, *FLAGS, *flags]
    command += ["--games", str(48 * count), "--processes", "2", "--move-timeout", "600"]
    with subprocess.Popen(command, **{"stderr": subprocess.DEVNULL} | settings) as process:
        try:
            wait_for(lambda: process.poll() is not None or len([*Path().glob(marks)]) >= count)
            assert process.poll() is None
            yield process, psutil.Process(process.pid).children()
        finally:
            process.kill()


def wait_for(is_true):
    deadline = time.monotonic() + 200
    while not is_true():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="it has no such signals")
def test_a_kill_leaves_no_worker(bots):
    with contest_with("tiring_bots:Tiring('hang', 30)", "hanging-*", 1) as (process, workers):
        process.kill()
        assert process.wait(60) == -signal.SIGKILL
    wait_for(lambda: not any(map(is_alive, workers)))


@pytest.mark.slow
def test_a_closed_terminal_saves_the_finished_games_of_unfinished_blocks(bots, hangups):
    whole = katan_agents.evaluate(first_legal, "greedy", 48, **QUICK)
    name = f"tiring_bots:Tiring('crawl', after={whole.agents[0].decisions // 10 * 8})"
    window, terminal = os.openpty()
    streams = {"stdout": terminal, "stderr": terminal, "start_new_session": True}
    with contest_with(name, "crawling-*", 1, "--results", "games.csv", **streams) as (process, _):
        os.close(window), os.close(terminal)
        os.killpg(process.pid, signal.SIGHUP)
        assert process.wait(60) == 128 + signal.SIGHUP
    assert len(rows_in(bots / "games-partial.csv")) >= 4
    assert not (bots / "games.csv").exists()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="it has no such signals")
def test_a_sigterm_to_the_whole_job_ends_a_contest_with_a_journal_and_leaves_no_worker(bots):
    hanging = "tiring_bots:Tiring('hang', 30)", "hanging-*", 2, "--journal", "j.jsonl"
    with contest_with(*hanging, start_new_session=True) as (process, workers):
        os.killpg(process.pid, signal.SIGTERM)
        with suppress(psutil.NoSuchProcess):
            workers[0].kill()  # nor are the dead awaited
        assert process.wait(60) == 128 + signal.SIGTERM
    wait_for(lambda: not any(map(is_alive, workers)))


def rows_in(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_the_command_prints_and_saves_what_had_finished(bots, capsys):
    whole = katan_agents.evaluate(first_legal, "greedy", 48, **QUICK)
    name = f"tiring_bots:Tiring('raise', after={whole.agents[0].decisions // 10 * 8})"
    for earlier in ("games.csv", "games-partial.csv"):
        (bots / earlier).write_text("earlier")
    flags = ["--results", "games.csv", "--games", "48", "--move-timeout", "600", *FLAGS]
    assert main(["evaluate", name, *flags]) == 2
    assert [(bots / it).read_text() for it in ("games.csv", "games-partial.csv")] == ["earlier"] * 2
    output, rows = capsys.readouterr(), rows_in(bots / "games-partial-2.csv")
    assert output.out.startswith(f"PARTIAL, stopped after {len(rows) // 4} games")
    assert {row["partial"] for row in rows} == {"1"}
    assert "games-partial-2.csv" in output.err
    assert "ZeroDivisionError: division by zero (" in output.err.splitlines()[-1]


@pytest.mark.slow
def test_a_class_of_a_piped_script_plays_in_another_process_and_the_champions_need_no_torch():
    script = f"""if True:
        import sys, katan_agents
        class Bot:
            def act(self, seen):
                return int(seen["action_mask"].argmax())
        short = dict(games=8, max_turns=8)
        one, two = (katan_agents.evaluate(Bot(), **short | it) for it in ({{}}, {ONE_WORKER}))
        report = katan_agents.evaluate("champion-2", "champion-1", 4)
        print(one == two, two.games, report.truncated, "torch" in sys.modules)"""
    assert run_python("-", input=script).stdout == "True 8 0 False\n"


def test_an_agent_that_cannot_be_pickled_is_named_with_the_cause():
    class Locked:
        def __init__(self):
            self.lock, self.act = threading.Lock(), first_legal

    with pytest.raises(
        KatanError, match=r"Locked cannot be pickled .*'_thread.lock'.* one process"
    ):
        katan_agents.evaluate(Locked(), processes=2)


def test_a_worker_reads_the_positions_once_and_the_agents_for_each_block(monkeypatch, capsys):
    class Counting:
        calls = 0

        def act(self, seen):
            self.calls += 1
            print(self.calls)
            return first_legal(seen)

    runner = BlockRunner([Counting(), "random"], ["a", "b"], {}, {"max_decisions": 1})
    parcel = processes._Parcel([replace(runner, starts=[Game(seed=0), Game(seed=1)])])
    monkeypatch.setattr(Game, "__reduce__", pytest.fail)
    block = Block(np.arange(2), np.zeros((2, 4), int), 0)
    for _ in range(2):
        assert parcel.play_whole(block)[1] is None
    assert capsys.readouterr().out.split() == ["1", "2"] * 2


def test_a_workers_files_are_flushed_at_the_end(bots):
    class Diarist:
        def act(self, seen):
            if not hasattr(sys, "diary"):
                sys.diary = open("diary", "a")  # noqa: SIM115
            sys.diary.write(".")
            return first_legal(seen)

    report = katan_agents.evaluate(Diarist(), "random", 4, max_turns=1, **ONE_WORKER)
    assert len((bots / "diary").read_text()) == report.agents[0].decisions


@pytest.mark.parametrize(("variable", "threads"), [(None, 1), ("3", 3)])
def test_a_contest_in_one_process_borrows_torchs_threads(variable, threads, monkeypatch):
    def failing(seen):
        raise ValueError(f"{torch.get_num_threads()} threads")

    torch = pytest.importorskip("torch")
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    if variable:
        monkeypatch.setenv("OMP_NUM_THREADS", variable)
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        for timeout in (None, 60):  # with one, the agent is called on another thread
            with pytest.raises(KatanError, match=f"{threads} threads"):
                katan_agents.evaluate(failing, "random", 1, move_timeout=timeout)
            assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(before)


def test_built_in_agents_give_the_same_report_in_any_number_of_processes():
    settings = {"games": 150, "points_to_win": 5}
    reports = [katan_agents.evaluate("greedy", processes=n, **settings) for n in (1, 3)]
    assert reports[0] == reports[1]


@pytest.mark.slow
def test_no_worker_outlives_a_contest_even_if_an_agent_leaves_a_thread(monkeypatch, new_children):
    def lingering(seen):
        if all(each.daemon for each in threading.enumerate()[1:]):
            threading.Thread(target=time.sleep, args=[600], daemon=False).start()
        return first_legal(seen)

    monkeypatch.setattr(processes, "_SECONDS_TO_EXIT", 0.5)
    assert katan_agents.evaluate(lingering, games=4, max_turns=1, **ONE_WORKER).games == 4
    assert not new_children()


@pytest.mark.parametrize(
    "flags",
    ["--results tiring_bots.py/games.csv", "--results .", "--record-to tiring_bots.py/records"],
)
def test_an_output_that_cannot_be_written_is_found_before_any_game(flags, bots, capsys):
    assert main(["evaluate", "tiring_bots:Tiring('raise')", *flags.split()]) != 0
    (line,) = capsys.readouterr().err.splitlines()
    assert "cannot write" in line


def test_a_checkpoint_behind_no_offers_is_read_once(tmp_path):
    path = tmp_path / "rival.safetensors"
    path.write_bytes((SAMPLES / "run-v1" / "latest.safetensors").read_bytes())

    def vandal(seen):
        path.write_bytes(b"half of a new checkpoint")
        return first_legal(seen)

    assert katan_agents.evaluate(vandal, f"no-offers:{path}", 49, max_turns=1).games == 49
