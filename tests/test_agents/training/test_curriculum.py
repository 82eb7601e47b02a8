"""Several values for an option of the game, and games that start from positions."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from helpers import BOARD, CITY, ROOT, TINY, island, logged, make_position
from rollouts import collect, novice

import katan_agents
from katan_agents import TrainConfig
from katan_agents.cli import main
from katan_agents.evaluation.starts import read_positions
from katan_agents.training.config_file import read_settings
from katan_agents.training.curriculum import check_positions, draw_tables
from katan_agents.training.preparation import worth_of
from katan_env import Game, KatanError
from katan_env.engine.house import HOUSE_RULES
from katan_env.internal.games import arrays_of
from katan_env.observation import HOUSE_SIZE, House
from katan_env.options import OPTIONS

RING = island(set(range(19)) - {9})
# The last city wins, and either seat can pay for it.
NEARLY_WON = (
    {"settlements": [0], "cities": [21], "hand": CITY},
    {"settlements": [53], "cities": [26], "hand": CITY},
)


def tables(**settings):
    return draw_tables(TrainConfig(games=300, **settings), (), 1, 0)[0]


def save_positions(folder, *positions):
    folder.mkdir()
    for index, position in enumerate(positions):
        (folder / f"{index}.json").write_text(json.dumps(position))
    return folder


@pytest.mark.parametrize("name", ["points_to_win", "hand_limit", *HOUSE_RULES])
def test_each_table_draws_one_of_an_options_values(name):
    often, seldom = {
        "costs": ({"city": {"ore": 2}}, {"road": {"wool": 1}}),
        "card_deck": ({"knight": 5}, {"knight": 9}),
    }.get(name, (True, False) if OPTIONS[name].default is False else (5, 9))
    chosen = tables(**{name: (often, often, seldom)})
    drawn = [Game(**options).position().get(name, False) for options in chosen]
    assert drawn.count(often) + drawn.count(seldom) == 300
    assert 170 < drawn.count(often) < 230


def test_a_table_draws_a_size_that_fits_its_board():
    found = {(str(each["board"])[:5], each["players"]) for each in tables(board=("small", None))}
    assert found == {("small", 2), ("small", 3), ("shuff", 2), ("shuff", 3), ("shuff", 4)}


def test_the_small_island_leaves_four_out_unless_they_are_asked_for():
    assert TrainConfig(board="Small").players == (3, 2)
    assert replace(TrainConfig(), board="small").players == (3, 2)
    for players, board in ((4, "small"), ((2, 4), "small"), (4, ("small", "shuffled"))):
        with pytest.raises(KatanError, match="4 players need at least 29"):
            TrainConfig(players=players, board=board)


@pytest.mark.parametrize("boards", [("small", RING, "shuffled"), (BOARD, RING), BOARD])
def test_several_boards_survive_a_settings_file(boards, tmp_path):
    config = TrainConfig(board=boards, dice_deck=(0, 24))
    (file := tmp_path / "config.toml").write_text(config.to_toml())
    assert TrainConfig(**read_settings(file)) == config
    assert hash(config) == hash(replace(config))


def test_a_point_pays_the_same_at_every_table():
    worth = worth_of(TrainConfig(points_to_win=(4, 8), point_reward=0.05))
    chances, bonuses, house = np.zeros((1, 4)), np.full((1, 4), 3 / 8), np.zeros((1, HOUSE_SIZE))
    assert worth.of(chances, bonuses, 1, house) == pytest.approx([2 * 0.05])


def test_the_flags_take_several_values(tmp_path, capsys):
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in TINY.items()]
    mix = [
        "--board",
        "small",
        "shuffled",
        "--points-to-win",
        "4",
        "5",
        "--dice-deck",
        "24",
        "0",
        "--players",
        "2",
    ]
    assert main(["train", *flags, *mix, "--out", str(tmp_path)]) == 0
    config = TrainConfig(**read_settings(tmp_path / "config.toml"))
    assert (config.board, config.dice_deck) == (("small", "shuffled"), (24, 0))
    suggested = capsys.readouterr().err.partition("Try: ")[2]
    assert all(each in suggested for each in ("--board small", "--dice-deck 24", "--players 2"))


def test_every_game_of_a_rollout_starts_from_a_position(tmp_path):
    positions = [
        make_position(*NEARLY_WON, seats=seats, points_to_win=4, turns=turns, active=turns % 2)
        for seats, turns in ((2, 100), (2, 301), (3, 500))
    ]
    folder = save_positions(tmp_path / "ends", *positions)
    settings = {"dice_deck": 24, "positions": read_positions(folder)}
    worker, summary, samples = collect([novice(2, 64, 32)], 24, **settings)
    collector = worker._collector
    assert len(summary.game_turns) > 24
    assert set(summary.game_turns // 100) >= {1, 3, 5}
    assert summary.game_turns.min() >= 100
    assert np.isfinite(samples[0].decisions.columns["target/advantages"]).all()
    arrays = arrays_of(collector._batch)
    assert (arrays.houses[:, House.DICE_DECK] == 24).all()
    assert arrays.states["options"]["players"].tolist() == collector._players.tolist()
    assert len(set(arrays.states["seed"])) == 24


def test_a_run_keeps_its_positions(tmp_path):
    position = make_position(*NEARLY_WON, seats=2, points_to_win=4, turns=200)
    folder = save_positions(tmp_path / "ends", position)
    config = TrainConfig(**TINY | {"steps": 600, "evaluations": 1}, positions=folder)
    run = katan_agents.train(tmp_path / "run", config, progress=False)
    shutil.rmtree(folder)
    katan_agents.resume(run, steps=1500, progress=False)
    assert len(rows := logged(run)) > 2
    assert all(float(row["rollout/turns"]) >= 200 for row in rows)


@pytest.mark.parametrize(
    ("keys", "settings", "reason"),
    [
        ({"points_to_win": 6}, {}, None),
        ({"points_to_win": 6}, {"points_to_win": (5, 6)}, None),
        ({"points_to_win": 6}, {"points_to_win": (5, 7)}, r"0\.json: .*points_to_win=6"),
        ({"points_to_win": 6}, {"points_to_win": 10}, r"0\.json: .*points_to_win=6"),
        ({"hand_limit": 9}, {"hand_limit": 7}, r"0\.json: .*hand_limit=9"),
        ({"friendly_robber": 2}, {"friendly_robber": 0}, r"0\.json: .*friendly_robber=2"),
        ({}, {"players": (2, 3)}, "it has 4 players"),
        ({}, {"robber_on_desert": False}, "robber_on_desert=True"),
        ({}, {"board": RING}, "another board"),
        ({"robber": 19}, {}, r"0\.json: robber must be"),
        ({"points_to_win": 3}, {}, "over already"),
    ],
)
def test_a_position_may_overrule_only_a_default(keys, settings, reason):
    positions = {"0.json": make_position(*NEARLY_WON, **keys)}
    if reason is None:
        return check_positions(replace(TrainConfig(**settings), seed=1), positions)
    with pytest.raises(KatanError, match=reason):
        check_positions(TrainConfig(**settings), positions)


def test_a_folder_without_positions_is_refused_before_the_run_begins(tmp_path):
    (tmp_path / ".hidden.json").write_text("{}")
    for folder, reason in ((tmp_path, "holds no position"), (tmp_path / "none", "no folder")):
        with pytest.raises(KatanError, match=reason):
            katan_agents.train(tmp_path / "run", TrainConfig(**TINY, positions=folder))
    assert not (tmp_path / "run").exists()


@pytest.mark.filterwarnings("error:with points_to_win")
def test_the_example_duel_trains_without_a_warning(tmp_path):
    settings = read_settings(ROOT / "examples" / "duel.toml")
    run = katan_agents.train(
        tmp_path, TrainConfig(**settings, **TINY | {"steps": 8}), progress=False
    )
    (table,) = {str(each | {"offers_per_turn": 0}) for each in tables(**settings)}
    assert all(
        each in table for each in ("'points_to_win': 15", "'friendly_robber': 2", "'dice_deck': 24")
    )
    assert logged(run)
