"""Names that carry settings, code that is named by its file, and networks in memory."""

import shutil
import sys

import numpy as np
import own_code
import pytest
from helpers import SAMPLES

from katan_agents import load
from katan_agents.networks.checkpoint import load_checkpoint, save_checkpoint
from katan_agents.registry import CHAMPIONS, check_stored_agent, path_of, pinned
from katan_agents.upgrade import upgraded_settings
from katan_agents.user_code import import_flags, imported_name
from katan_env import Game, KatanError

GAME = Game(seed=0)
SEEN = GAME.observe(GAME.actor)


def test_a_name_carries_settings():
    assert load("champion(temperature=1)").temperature == 1
    assert load("no-offers:builtin:champion-1 ( temperature = .5 )").inner.temperature == 0.5
    assert load(f"{SAMPLES / 'run-v2'}(temperature=2)").temperature == 2
    for name in ("search(simulations=50)", "search:champion-1(simulations=50, temperature=0)"):
        assert load(name).simulations == 50
    assert load("search:champion-1", simulations=200).simulations == 200


def test_brackets_in_a_path_are_no_settings(tmp_path):
    run = shutil.copytree(SAMPLES / "run-v2", tmp_path / "a(temperature=3)")
    assert load(str(run)).temperature == 0
    assert load(f"{run}(temperature=2)").temperature == 2


@pytest.mark.parametrize(
    ("name", "meaning"),
    [
        ("champion", "champion-3"),
        ("search", "search:champion-3"),
        ("no-offers:search:champion", "no-offers:search:champion-3"),
        ("builtin:search(simulations=50)", "search:builtin:champion-3(simulations=50)"),
        *((name, name) for name in ("champion-1", "./champion", "bots:champion", "llm:search", "")),
    ],
)
def test_a_name_that_will_move_is_pinned(name, meaning):
    assert pinned(name) == meaning


@pytest.mark.parametrize(
    ("version", "stored", "meaning"),
    [
        (1, "no-offers:search", "no-offers:search:champion-1"),
        (2, "champion", "champion-2"),
        (3, "builtin:search(simulations=50)", "search:builtin:champion-2(simulations=50)"),
        (3, "no-offers:search:champion", "no-offers:search:champion-2"),
        *((3, name, name) for name in ("champion-1", "runs/champion", "bots:champion", "")),
    ],
)
def test_an_old_run_keeps_the_champion_that_its_release_meant(version, stored, meaning):
    settings = {"init": stored, "evaluation_opponent": stored}
    assert upgraded_settings(settings, version) == dict.fromkeys(settings, meaning)


def test_a_pinned_name_never_comes_to_mean_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(SAMPLES / "run-v1", "champion-3")
    assert pinned("champion") == "builtin:champion-3"
    shutil.copytree(SAMPLES / "run-v1", "champion")
    with pytest.raises(KatanError, match="both an agent's name and a checkpoint"):
        pinned("champion")


def test_a_stored_name_may_be_ours_or_a_path_but_chooses_no_code():
    for name in ("search:champion(simulations=9)", "no-offers:runs/a", "own_code:FirstAction"):
        check_stored_agent(name, "--opponents")
    for name in ("no-offers:llm:m", "sb3:model", "a.py:Bot", "own_code:FirstAction(fails=True)"):
        with pytest.raises(KatanError, match=r"a file cannot name it.*--opponents"):
            check_stored_agent(name, "--opponents")


def test_a_run_stands_for_trained_weights_though_its_start_was_rated_best(tmp_path):
    start, trained = (load_checkpoint(CHAMPIONS[f"champion-{n}"]) for n in (2, 1))
    save_checkpoint(tmp_path / "best.safetensors", start, {"steps": 0})
    with pytest.warns(UserWarning, match="has not trained"):
        assert load(tmp_path).features_version == 2
    save_checkpoint(tmp_path / "latest.safetensors", trained, {"steps": 9})
    with pytest.warns(UserWarning, match="its latest is used"):
        assert load(tmp_path).features_version == load(str(tmp_path)).features_version == 1
    with pytest.warns(UserWarning, match="starting weights"):
        assert load(tmp_path / "best").features_version == 2
    save_checkpoint(tmp_path / "best.safetensors", start, {"steps": 5})
    assert path_of(str(tmp_path)) == tmp_path


@pytest.mark.parametrize(
    ("name", "keywords", "reason"),
    [
        ("champion(temprature=1)", {}, "did you mean 'temperature'"),
        ("champion(temperature=hot)", {}, "plain Python value"),
        ("champion(temperature=-1)", {}, "temperature must be"),
        ("champion(temperature=1)", {"temperature": 2}, "given twice"),
        ("champion", {"simulations": 50}, "only a search"),
        ("greedy(temperature=1)", {}, "only a network"),
        ("greedy(depth=1)", {}, "takes no settings"),
    ],
)
def test_a_wrong_setting_is_named(name, keywords, reason):
    with pytest.raises(KatanError, match=reason):
        load(name, **keywords)


def test_a_network_in_memory_plays_as_a_copy():
    network = own_code.EveryLayer().train()
    agent = load(network)
    assert network.training
    assert agent.act(SEEN) == agent.act(SEEN) == agent.analyse(SEEN).probabilities.argmax()
    champion = load("champion")
    twin = load(champion.network)
    assert twin.is_compiled
    assert np.array_equal(twin.analyse(SEEN).probabilities, champion.analyse(SEEN).probabilities)


@pytest.fixture
def bots(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (folder := tmp_path / "my bots").mkdir()
    (folder / "neighbour_of_bot.py").write_text("ACTION = 7")
    (folder / "filed_bot.py").write_text(
        "from neighbour_of_bot import ACTION\nclass Bot:\n"
        " def __init__(self, text=''): Bot.text = text\n def act(self, seen): return ACTION\n"
    )
    yield folder
    for name in ("filed_bot", "neighbour_of_bot"):
        sys.modules.pop(name, None)


def test_code_can_be_named_by_its_file(bots):
    for name in ("my bots/filed_bot.py:Bot", f"no-offers:{bots}/filed_bot.py:Bot('a.py:B')"):
        assert load(name).act(SEEN) == 7
    assert imported_name("my bots/filed_bot.py:Bot") == "filed_bot:Bot"
    assert import_flags() == ' --import "my bots/filed_bot.py"'
    (bots / "random.py").write_text("")
    with pytest.raises(KatanError, match="another module is called random"):
        load("my bots/random.py:Random")
    with pytest.raises(KatanError, match=r"absent\.py does not exist"):
        load("absent.py:Bot")


@pytest.mark.parametrize("typed", [r"'runs\new\best.pt'", r'text="C:\Users\a"', r"['a\1']"])
def test_a_windows_path_is_never_read_as_escapes(bots, typed):
    with pytest.raises(KatanError, match="would stand for another character: write r"):
        load(f"my bots/filed_bot.py:Bot({typed})")


@pytest.mark.parametrize("typed", [r"r'runs\new\me'", r"'runs\\new\\me'", r"'runs\\new\me'"])
def test_a_windows_path_can_be_given(bots, typed):
    load(f"my bots/filed_bot.py:Bot({typed})")
    assert sys.modules["filed_bot"].Bot.text == r"runs\new\me"
