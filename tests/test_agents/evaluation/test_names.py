"""A checkpoint in the current folder that has one of our names."""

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
    assert session.new_game(["champion"], "katan", True)["setup"]["opponents"] == ["champion"]
