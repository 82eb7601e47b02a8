"""A contest with a journal goes on where it stopped, and pays for no reply twice."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
from collections import Counter
from pathlib import Path

import pytest
from endpoints import reply_to
from helpers import BOARD, SAMPLES

import katan_agents
from katan_agents.cli import main
from katan_agents.evaluation import schedule
from katan_agents.evaluation.journal import open_journal
from katan_env import KatanError

SHORT = {"against": "random", "games": 8, "max_turns": 3, "offers_per_turn": 1}


def connection(fails_at, error):
    """A library's connection, whose troubles are no part of the agent that holds it."""
    line = threading.Condition()
    line.fails_at, line.error = fails_at, error or RuntimeError("rate limit")
    return line


class Paid(katan_agents.TextAgent):
    history, talk = 5, True

    def __init__(self, fails_at=None, error=None, concurrency=1):
        self.bills, self.concurrency, self.line = [], concurrency, connection(fails_at, error)

    def reply(self, prompt):
        with self.line:
            if len(self.bills) == self.line.fails_at:
                self.line.fails_at = None
                raise self.line.error
            self.bills.append(prompt)
        time.sleep(0.002 * (self.concurrency > 1))  # so that others are in flight at the failure
        return katan_agents.Reply(reply_to(prompt), None, len(prompt), 3)


@pytest.fixture
def journal(tmp_path, monkeypatch):
    monkeypatch.setattr(schedule, "BLOCK_GAMES", 4)
    monkeypatch.chdir(tmp_path)
    return Path("contest.jsonl")


def lines_of(journal):
    return [json.loads(line) for line in journal.read_text().splitlines()]


def files_in(folder):
    return {file.name: file.read_bytes() for file in Path(folder).iterdir()}


@pytest.mark.parametrize(
    ("error", "concurrency"), [(None, 1), (KeyboardInterrupt(), 1), (None, 4)], ids=str
)
def test_a_contest_that_goes_on_equals_an_unbroken_one(error, concurrency, journal):
    unbroken = Paid(concurrency=concurrency)
    whole = katan_agents.evaluate(unbroken, record_to="games", **SHORT)
    Path("games").rename("whole")
    bills = []
    for fails_at in (5, len(unbroken.bills) // 2 - 9, 20, None, None):
        agent, report = Paid(fails_at, error, concurrency), None
        try:
            report = katan_agents.evaluate(agent, journal=journal, record_to="games", **SHORT)
        except (KatanError, KeyboardInterrupt):
            assert fails_at
        bills += agent.bills
    assert report == whole
    assert Counter(bills) == Counter(unbroken.bills)
    assert files_in("games") == files_in("whole")
    kinds = Counter(line.get("kind") for line in lines_of(journal))
    decisions = whole.agents[0].decisions
    assert kinds == {None: 1, "reply": len(bills), "move": decisions, "game": 8, "block": 2}
    assert sorted(os.listdir()) == ["contest.jsonl", "games", "whole"]


def test_a_torn_last_line_loses_only_itself_wherever_the_file_ends(journal):
    settings = SHORT | {"games": 2, "max_turns": 1, "journal": journal, "record_to": "games"}
    whole = katan_agents.evaluate(Paid(), **settings)
    lines, records = journal.read_bytes().splitlines(keepends=True), files_in("games")
    for count in (0, 1, 2, 9, len(lines) - 3, len(lines) - 2, len(lines) - 1):
        for end in (20, -1):  # at -1 the line lacks only its line feed
            journal.write_bytes(b"".join(lines[:count]) + lines[count][:end])
            if not count:
                shutil.rmtree("games")
            assert katan_agents.evaluate(agent := Paid(), **settings) == whole
            lost = lines[count + (end < 0) :]
            assert len(agent.bills) == sum(b'"kind": "reply"' in line for line in lost)
            assert journal.read_bytes().strip() == b"".join(lines).strip()
    assert files_in("games") == records


def test_finished_blocks_are_not_played_again_in_any_kind_of_contest(journal):
    def bot(seen):
        asked.append(1)
        return seen["action_mask"].argmax()

    for contest, agents in (
        (katan_agents.compare, [bot, "random", "random"]),
        (katan_agents.tournament, [[bot, "random", "random"]]),
    ):
        asked = []
        whole = contest(*agents, games=8, max_turns=3, journal=journal)
        asked = []
        assert (contest(*agents, games=8, max_turns=3, journal=journal), asked) == (whole, [])
        journal.unlink()


def test_records_that_are_asked_for_later_cost_no_reply(journal):
    katan_agents.evaluate(Paid(), journal=journal, **SHORT)
    katan_agents.evaluate(agent := Paid(), journal=journal, record_to="games", **SHORT)
    assert (agent.bills, len(files_in("games"))) == ([], 8)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"seed": 1}, "it has 0 for seed, and this has 1"),
        ({"games": 2}, "games"),
        ({"max_turns": 2}, "max_turns"),
        ({"offers_per_turn": None}, "offers_per_turn"),
        ({"rules": "official"}, "rules"),
        ({"board": BOARD}, "board"),
        ({"against": "no-offers:random"}, "True for agent 2's offers"),
        ({"against": "greedy", "names": ["Paid", "random"]}, "'RandomAgent' for agent 2's class"),
        ({"history": 6}, "5 for agent 1's history"),
        ({"instructions": "Win."}, "agent 1's instructions"),
    ],
)
def test_the_journal_of_another_contest_is_refused_and_left_untouched(change, reason, journal):
    settings, agent = SHORT | {"games": 1, "max_turns": 1, "journal": journal}, Paid()
    katan_agents.evaluate(Paid(), **settings)
    journal.write_bytes(before := journal.read_bytes()[:-9])
    for key, value in change.items():
        (vars(agent) if hasattr(agent, key) else settings)[key] = value
    with pytest.raises(KatanError, match=f"journal of another contest: .*{reason}"):
        katan_agents.evaluate(agent, **settings)
    assert (journal.read_bytes(), agent.bills) == (before, [])


def test_a_checkpoint_with_other_weights_makes_another_contest(journal):
    settings = {"against": "random", "games": 1, "max_turns": 1, "journal": journal}
    shutil.copy(SAMPLES / "run-v1" / "latest.safetensors", "mine.safetensors")
    katan_agents.evaluate("mine.safetensors", **settings)
    shutil.copy(SAMPLES / "run-v2" / "latest.safetensors", "mine.safetensors")
    with pytest.raises(KatanError, match="weights"):
        katan_agents.evaluate("mine.safetensors", **settings)


def test_a_reply_is_never_given_to_another_prompt(journal):
    def opponent(seen):
        return seen["action_mask"].nonzero()[0][choice]

    settings, choice = {"against": opponent, "games": 1, "journal": journal}, 0
    with pytest.raises(KatanError, match="rate limit"):
        katan_agents.evaluate(Paid(5), **settings)
    before, choice = journal.read_bytes(), -1
    with pytest.raises(KatanError, match="another prompt"):
        katan_agents.evaluate(Paid(), **settings)
    assert journal.read_bytes() == before


def test_an_agent_that_remembers_recalls_what_the_journal_has(journal):
    class Chatty(Paid):
        def new_game(self):
            return self

        def recall(self, prompt, reply):
            recalled.append(prompt)

    recalled, settings = [], SHORT | {"games": 1, "journal": journal}
    with pytest.raises(KatanError):
        katan_agents.evaluate(first := Chatty(5), **settings)
    katan_agents.evaluate(Chatty(), **settings)
    assert recalled == first.bills


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda _: b"my thesis", "is not a journal"),
        (lambda _: b'{"a": 1}\n', "is not a journal"),
        (lambda data: data.replace(b'journal": 2', b'journal": 3'), "version 3"),
        (lambda data: data.replace(b'"kind": "move"', b'"kind: "move"', 1), r"line \d .* damaged"),
    ],
)
def test_a_file_that_is_no_sound_journal_is_left_untouched(spoil, reason, journal):
    settings = SHORT | {"games": 1, "max_turns": 1, "journal": journal}
    katan_agents.evaluate(Paid(), **settings)
    journal.write_bytes(before := spoil(journal.read_bytes()))
    with pytest.raises(KatanError, match=reason):
        katan_agents.evaluate(Paid(), **settings)
    assert journal.read_bytes() == before


@pytest.mark.parametrize("name", ["same", "same.csv"])
def test_results_do_not_replace_the_journal(name, journal):
    flags = f"--against random --games 1 --max-turns 1 --journal {name} --results {name}"
    assert main(["evaluate", "random", *flags.split()]) == 2
    assert not Path(name).exists() or lines_of(Path(name))[0]["katan_journal"] == 2


def test_two_contests_cannot_share_a_journal_at_once(journal):
    with (
        open_journal(journal, {"agents": []}),
        pytest.raises(KatanError, match="another contest is using"),
    ):
        katan_agents.evaluate("random", "random", 1, journal=journal)


@pytest.mark.filterwarnings("ignore:the journal .* is of release 3")
@pytest.mark.parametrize("version", [1, 2])
def test_a_sample_gives_its_results_and_goes_on(version, journal):
    settings = {"against": "random", "games": 1, "players": 2, "max_turns": 1, "journal": journal}
    settings["mended"] = version > 1  # each version of Python compiles to other code
    lines = (SAMPLES / f"journal-v{version}.jsonl").read_bytes().splitlines(keepends=True)
    reports = []
    for count in (len(lines), len(lines) - 2):
        journal.write_bytes(b"".join(lines[:count]))
        reports.append(katan_agents.evaluate(agent := Paid(), **settings))
        assert agent.bills == []
    assert reports[0] == reports[1]
    assert reports[0].agents[0].usage["replies"] == sum(b'"prompt": ' in line for line in lines) > 3


def test_a_journal_of_version_1_knows_its_bots_by_name_and_its_champion_by_weights(journal):
    settings = {"games": 1, "max_turns": 1, "journal": journal}
    whole = katan_agents.evaluate("champion", "random", **settings)
    header, *lines = lines_of(journal)
    header["katan_journal"], header["contest"]["agents"][0]["name"] = 1, "champion"
    del header["contest"]["agents"][1]["class"]
    journal.write_text("".join(f"{json.dumps(line)}\n" for line in (header, *lines)))
    assert katan_agents.evaluate("champion", "random", **settings) == whole
    with pytest.raises(KatanError, match="'random' for agent 2's name"):
        katan_agents.evaluate("champion", "greedy", **settings)


def test_a_long_torn_tail_is_dropped_unread_but_never_with_what_follows_it(journal, monkeypatch):
    monkeypatch.setattr("katan_agents.evaluation.journal._LONGEST_LINE", 2**16)
    settings = {"games": 1, "max_turns": 1, "journal": journal}
    whole, sound = katan_agents.evaluate("greedy", **settings), journal.read_bytes()
    start, last = sound[:-1].rsplit(b"\n", 1)
    journal.write_bytes(start + b"\n" + bytes(2**25))
    tracemalloc.start()
    assert katan_agents.evaluate("greedy", **settings) == whole
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (peak < 2**24, journal.read_bytes()) == (True, sound)
    journal.write_bytes(start + b"\n" + bytes(2**17) + b"\n" * 2000 + last)
    with pytest.raises(KatanError, match=r"line 3 of .* damaged"):
        katan_agents.evaluate("greedy", **settings)


class Billed(katan_agents.TextAgent):
    """Its bills are in a file. One process fails while a reply of the other is in flight."""

    def reply(self, prompt):
        if Path("fragile").exists():
            try:
                Path("in flight").touch(exist_ok=False)
                wait_for(Path("failed").exists)
                time.sleep(0.3)
            except FileExistsError:
                Path("failed").touch()
                raise
        with Path("bills").open("a") as bills:
            bills.write(".")
        return reply_to(prompt)


def wait_for(is_true):
    deadline = time.monotonic() + 240
    while not is_true():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.slow
def test_a_failure_in_one_process_keeps_the_reply_that_another_is_waiting_for(journal):
    settings = SHORT | {"max_turns": 1}
    whole, bills = katan_agents.evaluate(Billed(), **settings), Path("bills").read_text()
    Path("bills").unlink(), Path("fragile").touch()
    with pytest.raises(KatanError, match="FileExistsError"):
        katan_agents.evaluate(Billed(), journal=journal, processes=2, **settings)
    Path("fragile").unlink()
    assert Path("bills").read_text()
    assert katan_agents.evaluate(Billed(), journal=journal, **settings) == whole
    assert Path("bills").read_text() == bills


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="it has no such signals")
def test_the_command_goes_on_after_ctrl_c_and_after_a_kill(endpoint, tmp_path, monkeypatch):
    def script(number):
        if number == 5:
            process.send_signal(signal.SIGINT)
            time.sleep(0.3)
        if number == 12:
            process.kill()
            process.wait()

    name = "llm:m(talk=True, concurrency=1)"
    monkeypatch.chdir(tmp_path)
    whole = katan_agents.evaluate(name, journal=False, **SHORT | {"games": 2})
    unbroken, endpoint.requests, endpoint.script = len(endpoint.requests), [], script
    flags = "--against random --games 2 --max-turns 3 --offers-per-turn 1 --journal j.jsonl"
    command = [sys.executable, "-m", "katan_agents", "evaluate", name, *flags.split()]
    for status in (130, -signal.SIGKILL):
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            assert process.wait(240) == status
    assert katan_agents.evaluate(name, journal="j.jsonl", **SHORT | {"games": 2}) == whole
    assert len(endpoint.requests) == unbroken + 1  # the one in flight at the kill
