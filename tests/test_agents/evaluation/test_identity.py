"""A journal knows an agent by what plays, and a paid model always has a journal."""

import functools
import importlib
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from endpoints import reply_to

import katan_agents
from katan_agents.cli import main
from katan_env import KatanError

SHORT = {"against": "random", "games": 2, "players": 2, "max_turns": 1}
CHANGED = "have changed since it played in the journal .* --mended"
FILES = {
    "edited_bot.py": """
import logging, threading
from random import choice
import edited_helper
from edited_helper import pick

log = logging.getLogger("bot")

class Base:
    @staticmethod
    def style(): return "calm"

class Bot(Base):
    def __init__(self, depth=1):
        self.lock, self.kinds, self.weights = threading.Lock(), {"a", "b", "c"}, open("w").read()

    def act(self, seen):  # a comment
        import edited_late
        log.debug(choice([edited_helper.BONUS, edited_late.SIZE]))
        return pick(seen)
""",
    "edited_helper.py": "BONUS = 1\ndef pick(seen): return seen['action_mask'].argmax()",
    "edited_late.py": "from edited_later import SIZE",
    "edited_later.py": "SIZE = 1",
    "w": "0.5",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """It changes the files, which are then imported as by a new command."""

    def edit(old="", new=""):
        for name, text in FILES.items():
            Path(name).write_text(text.replace(old, new))
            sys.modules.pop(name.removesuffix(".py"), None)
        importlib.invalidate_caches()

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    edit()
    yield edit
    edit()


def play(agent, **settings):
    return katan_agents.evaluate(agent, journal="j.jsonl", **SHORT | settings)


@pytest.mark.parametrize(
    "change",
    [
        ("return pick(seen)", "return int(pick(seen))"),
        ("calm", "bold"),
        ("argmax()", "nonzero()[0][-1]"),
        ("BONUS = 1", "BONUS = 2"),
        ("SIZE = 1", "SIZE = 2"),
        ("0.5", "0.6"),
    ],
)
def test_an_edited_bot_does_not_get_the_old_ones_games(change, edit):
    play("edited_bot:Bot")
    before = Path("j.jsonl").read_bytes()
    edit(*change)
    with pytest.raises(KatanError, match=f"edited_bot:Bot {CHANGED}"):
        play("edited_bot:Bot")
    assert Path("j.jsonl").read_bytes() == before


def test_a_comment_or_another_process_is_no_change_but_an_argument_is(edit):
    flags = "--against random --games 2 --players 2 --max-turns 1 --processes 1 --journal j.jsonl"
    command = [sys.executable, "-B", "-m", "katan_agents", "evaluate", "edited_bot:Bot"]
    subprocess.run([*command, *flags.split()], check=True, capture_output=True)
    edit("# a comment", "\n        # another")
    play("edited_bot:Bot", names=["Renamed"])
    with pytest.raises(KatanError, match=CHANGED):
        play("edited_bot:Bot(depth=2)")


def nth(index, seen):
    return seen["action_mask"].nonzero()[0][index]


class Counting:
    def __init__(self, index):
        self.index, self.calls, self.random = np.array(index), 0, np.random.default_rng()

    def act(self, seen):
        self.calls += 1
        return nth(self.index, seen)


def network_of(index):
    import torch

    class Leaning(katan_agents.nn.Network):
        def forward(self, observations, action_masks):
            logits = torch.arange(374.0).expand(len(observations), -1) * (index + 0.5) + self.bias
            return logits, logits[:, 0]

    network = Leaning()
    network.bias = torch.nn.Parameter(torch.zeros(1))
    return network


@pytest.mark.parametrize(
    "make",
    [
        Counting,
        lambda index: Counting(index).act,
        lambda index: lambda seen: nth(index, seen),
        lambda index: functools.partial(nth, index),
        lambda index: katan_agents.load(f"champion-{2 + index}").act,
        network_of,
    ],
)
def test_an_object_is_known_by_its_code_and_all_that_it_holds(make):
    whole = play(agent := make(0))
    assert play(agent) == play(make(0)) == whole
    with pytest.raises(KatanError, match=CHANGED):
        play(make(-1))


def test_a_champion_whose_network_was_changed_is_another_agent():
    whole, agent = play("champion", names=["a"]), katan_agents.load("champion")
    weights = next(agent.network.parameters()).data
    assert play(agent, names=["a"]) == whole
    weights += 1
    with pytest.raises(KatanError, match="weights"):
        play(agent)


def test_a_bot_that_crashed_before_a_block_was_done_goes_on_once_mended(edit):
    edit("return pick(seen)", "return 1 / 0")
    agents = ["greedy", "edited_bot:Bot"]
    with pytest.raises(KatanError, match="ZeroDivisionError"):
        play(agents)
    edit()
    assert play(agents) == play(agents) == katan_agents.evaluate(agents, **SHORT)
    edit("return pick(seen)", "return 1 / 0")
    with pytest.raises(KatanError, match=CHANGED):
        play(agents)


def test_a_mended_model_keeps_its_replies_if_it_is_said_to_play_as_before():
    class Fragile(katan_agents.TextAgent):
        def __init__(self, limit):
            self.limit, self.bills = limit, []

        def reply(self, prompt):
            assert len(self.bills) < self.limit
            self.bills.append(prompt)
            return reply_to(prompt)

    whole = katan_agents.evaluate(unbroken := Fragile(99), **SHORT)
    with pytest.raises(KatanError, match="AssertionError"):
        play(Fragile(3))
    with pytest.raises(KatanError, match=CHANGED):
        play(Fragile(99))
    assert play(mended := Fragile(99), mended=True) == whole == play(Fragile(99))
    assert mended.bills == unbroken.bills[3:]


def test_a_paid_model_in_any_seat_needs_a_number_of_games(endpoint, capsys):
    for contest in (
        lambda: katan_agents.evaluate("llm:m"),
        lambda: katan_agents.evaluate(["greedy", katan_agents.load("llm:m")]),
        lambda: katan_agents.compare("greedy", "random", ["random", "no-offers:llm:m"]),
        lambda: katan_agents.tournament(["greedy", "llm:m"]),
    ):
        with pytest.raises(KatanError, match=r"llm:m may cost money.* --games"):
            contest()
    assert main(["evaluate", "greedy", "--against", "llm:m"]) == 2
    assert (endpoint.requests, list(Path().iterdir())) == ([], [])


def test_a_paid_model_finds_its_own_journal_again(endpoint, monkeypatch, capsys):
    def paid_for(name, **settings):
        endpoint.requests.clear()
        katan_agents.evaluate(name, **SHORT | settings)
        return len(endpoint.requests)

    whole = paid_for("llm:org/m", journal=False)
    assert not Path("journals").exists()
    endpoint.script = {4: (401, {}, {"error": {"message": "no credit"}})}.get
    with pytest.raises(KatanError, match="no credit"):
        paid_for("llm:org/m(concurrency=1)")
    (journal,) = Path("journals").glob("org-m-*.jsonl")
    assert f"kept in the journal {journal}" in capsys.readouterr().err
    endpoint.script = lambda _: None
    assert [paid_for("llm:org/m") for _ in range(2)] == [whole - 3, 0]
    assert paid_for("llm:org/m(temperature=1)") == whole
    monkeypatch.setenv("OPENAI_BASE_URL", f"{endpoint.url}/other")
    assert paid_for("llm:org/m") == whole
