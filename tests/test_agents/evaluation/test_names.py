"""Names that could mean two things, today or after a later release."""

import shutil

import pytest
from helpers import SAMPLES

import katan_agents
from katan_agents.web.review import Review
from katan_agents.web.session import Session
from katan_env import Game, KatanError, Record

SHORT = {"against": "random", "games": 4, "max_turns": 2, "names": ["a", "b"]}


@pytest.fixture
def namesakes(tmp_path, monkeypatch):
    for name in ("champion", "greedy", "alphabeta"):
        shutil.copy(SAMPLES / "run-v1" / "latest.safetensors", tmp_path / f"{name}.safetensors")
    return lambda: monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", ["greedy", "alphabeta", "no-offers:greedy", "search:champion"])
def test_contests_and_pages_refuse_a_name_with_two_meanings(name, namesakes):
    namesakes()
    record = Record.of(Game(seed=0))
    for use in (
        lambda: katan_agents.evaluate(name, **SHORT),
        lambda: Session([name]),
        lambda: Review(record, "a game", name),
        lambda: katan_agents.analyse(record, name),
    ):
        with pytest.raises(KatanError, match="both an agent's name and a checkpoint"):
            use()


@pytest.mark.parametrize("name", ["{}greedy", "no-offers:{}greedy", "{}champion", "{}alphabeta"])
def test_builtin_means_ours_in_a_contest(name, namesakes):
    if "alphabeta" in name:
        pytest.importorskip("fastcatan")
    ours = katan_agents.evaluate(name.format(""), **SHORT)
    namesakes()
    assert katan_agents.evaluate(name.format("builtin:"), **SHORT) == ours


def test_the_pages_own_list_of_agents_means_ours(namesakes):
    namesakes()
    session = Session(["builtin:greedy"], seed=0)
    assert session.new_game(["greedy"], "katan", True, {})["setup"]["opponents"] == ["greedy"]


def test_results_and_pages_name_the_champion_by_its_number(tmp_path):
    agents = ["champion", "no-offers:search(simulations=18)"]
    meant = ["champion-3", "no-offers:search:champion-3(simulations=18)"]
    kept = {"record_to": tmp_path, "journal": tmp_path / "journal"}
    report = katan_agents.evaluate(*agents, 1, players=2, max_turns=1, **kept)
    assert [agent.name for agent in report.agents] == meant
    assert list(Record.load(report.results["record"][0]).names) == meant
    assert all(f'"{name}"' in kept["journal"].read_text() for name in meant)
    state = Session(agents, seed=0).state()
    assert state["setup"]["opponents"] == meant
    assert state["setup"]["agents"][2] == "search:champion-3"
    assert state["full_names"][1] == "Orange (champion-3)"
