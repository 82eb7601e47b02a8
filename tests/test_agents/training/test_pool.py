"""The opponents that share the learners' tables."""

import numpy as np
import own_code
import pytest
from helpers import TINY, logged
from rollouts import collect, novice

import katan_agents
from katan_agents import TrainConfig
from katan_agents.cli import main
from katan_agents.networks.agent import Computing
from katan_agents.training.pool import Pool, Rivals, count_pairings
from katan_env import KatanError

SHORT_GAMES = {**TINY, "points_to_win": 3, "offers_per_turn": 0, "pool_share": 0.7}


def pool_of(*opponents, **settings):
    return Pool(TrainConfig(opponents=opponents, pool_share=1, **settings), novice(1, 64, 32), {})


def test_the_pool_plays_its_seats_and_its_decisions_are_not_learned_from():
    settings = {"pool_share": 1, "players": 4, "offers_per_turn": 0, "rollout_steps": 1500}
    weak, strong = (
        collect([novice(1, 64, 32)], 8, opponents=name, **settings).summary
        for name in ("random", "champion-1")
    )
    assert strong.played[0] < 0.35 * 8 * 1500
    assert strong.game_turns.mean() < 0.6 * weak.game_turns.mean()
    assert strong.pairings.tolist() == [[0, len(strong.game_turns)]]


def test_equals_win_half_their_pairings_at_any_table():
    lineups = np.array([[0, 1, 1, 1], [0, 0, 1, 2], [2, 0, -1, -1], [0, 0, 0, 0]])
    games, winners = (lineups >= 0).nonzero()  # each seat wins once
    assert count_pairings(lineups[games], winners[:, None] == range(4), 1, 2).tolist() == [
        [5, 5],
        [3, 3],
    ]
    assert count_pairings(lineups, np.c_[[0, 3, -1, 2]] == range(4), 1, 2).tolist() == [
        [3, 0],
        [0, 2],
    ]


def test_members_are_drawn_by_weight():
    pool = pool_of("greedy", "random", pool_weights=(3, 0.5))
    pool.add([novice(1, 64, 32)])
    pool.note(np.array([[0, 50], [50, 0], [9, 9]]))
    assert pool.draw(None).chances == pytest.approx(np.array([3, 0.5, 1]) / 4.5)
    settings = {"opponents": ("greedy", "random"), "pool_weights": (1e6, 1e-6), "pool_share": 1}
    played = collect([novice(1, 64, 32)], 8, points_to_win=3, rollout_steps=300, **settings)
    assert played.summary.pairings.any(axis=1).tolist() == [True, False]


def test_priority_favours_those_that_beat_the_learner_lately():
    pool = pool_of("greedy", "random", pool_priority=2)
    assert pool.note(np.array([[24, 74], [74, 24]])) == pytest.approx(
        {"pool/greedy": 24 / 98, "pool/random": 74 / 98}
    )
    assert pool.draw(None).chances == pytest.approx([0.9, 0.1])
    for _ in range(30):
        rates = pool.note(np.array([[100, 0], [0, 100]]))
    assert rates["pool/greedy"] > 0.99
    assert 0 < pool.draw(None).chances[0] < 0.001


def test_a_past_self_keeps_its_results_as_older_ones_leave():
    pool, self_ = pool_of("greedy", pool_size=2), novice(1, 64, 32)
    pool.add([self_, self_])
    pool.note(np.array([[1, 1], [1, 0], [1, 3]]))
    pool.add([self_])
    assert pool.note(np.zeros((3, 2))) == {"pool/greedy": 0.5, "pool/past-2": 0.25}


def test_the_pools_temperature_is_for_networks_whose_name_carries_none():
    names = ("champion-1", "no-offers:champion-1(temperature=2)", "search:champion-1", "greedy")
    for given, usual in (({}, 1), ({"pool_temperature": 0}, 0)):
        config = TrainConfig(opponents=names, pool_share=1, **given)
        plain, wrapped, search, _ = (each(0, Computing()) for each in Rivals(config, None).pool)
        assert [plain.temperature, wrapped.inner.temperature, search.temperature] == [
            usual,
            2,
            usual,
        ]


@pytest.mark.slow
@pytest.mark.usefixtures("forks")
def test_any_agent_plays_in_the_pool_in_every_process_and_is_logged(tmp_path):
    names = ("own_code:FirstAction", "no-offers:greedy", "champion-1(temperature=0)")
    config = TrainConfig(**SHORT_GAMES | {"threads": 2}, opponents=names, pool_every=2, pool_size=1)
    run = katan_agents.train(tmp_path, config, progress=False)
    rates = {name: float(logged(run)[-1][f"pool/{name}"]) for name in (*names, "past-1")}
    assert rates["own_code:FirstAction"] > 0.5 > rates["champion-1(temperature=0)"]
    katan_agents.resume(run, steps=config.steps + 1000, threads=1, progress=False)
    assert logged(run)[-1]["pool/own_code:FirstAction"]


def test_a_failing_member_is_named_before_the_run_begins(tmp_path):
    config = TrainConfig(**SHORT_GAMES, opponents="own_code:FirstAction(fails=True)")
    with pytest.raises(KatanError, match=r"FirstAction\(fails=True\).*out of order"):
        katan_agents.train(tmp_path / "run", config, progress=False)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    "name",
    ["planted:Bot", "no-offers:planted:Bot", "planted.py:Bot", "./planted.py:Bot", "sb3:a.zip",
     f"{own_code.__name__}:FirstAction(fails=True)", "os:abort"],
)  # fmt: skip
def test_a_file_cannot_choose_code_for_the_pool(tmp_path, monkeypatch, capsys, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "planted.py").write_text("open('ran', 'w')")
    (tmp_path / "a.toml").write_text(f"pool_share = 0.5\nopponents = ['greedy', '{name}']")
    assert main(["train", "--config", "a.toml", "--steps", "1"])
    assert "if you trust it" in capsys.readouterr().err
    assert not (tmp_path / "ran").exists()


def test_weights_must_match_the_opponents():
    with pytest.raises(KatanError, match="each of the 2 opponents, not 1"):
        pool_of("greedy", "random", pool_weights=2)
