"""Tables of settings that override the run's in a share of its games."""

from collections import Counter
from dataclasses import replace

import pytest
from helpers import BOARD, ROOT, TINY, logged

import katan_agents
from katan_agents import TrainConfig
from katan_agents.cli import main
from katan_agents.training.config_file import read_settings
from katan_agents.training.curriculum import draw_tables
from katan_env import Game, KatanError

DUEL = {"share": 0.25, "players": 2, "points_to_win": 15}
BRIEF = [f"--{name}={value}" for name, value in (TINY | {"steps": 1}).items()]


def tables(**settings):
    return draw_tables(TrainConfig(**settings | {"games": 200}), (), 1, 0)[0]


def test_a_variant_has_its_share_of_the_games_and_its_settings_go_together():
    drawn = tables(players=4, hand_limit=9, variants=[DUEL, {"share": 0.1, "hand_limit": 5}])
    found = Counter((it["players"], it["points_to_win"], it["hand_limit"]) for it in drawn)
    assert found == {(2, 15, 9): 50, (4, 10, 5): 20, (4, 10, 9): 130}


def test_a_variant_keeps_those_of_the_runs_sizes_that_fit_it():
    variants = [{"share": 0.5, "board": "small"}, {"share": 0.5, "partners": True}]
    drawn = tables(players=(2, 3, 4), variants=variants)
    found = {(it["board"], it["partners"], it["players"]) for it in drawn}
    assert found == {("small", False, 2), ("small", False, 3), ("shuffled", True, 4)}


@pytest.mark.parametrize(
    ("variants", "reason"),
    [
        ([DUEL, {"players": 2}], "variant 2: it needs a share"),
        ([{"share": 2}], "variant 1: share must be .* from 0 to 1"),
        ([{"share": 0.6}, {"share": 0.6}], "add up to 1.2"),
        ([{"share": 0.1, "playrs": 2}], "variant 1: .*did you mean 'players'"),
        ([{"share": 0.1, "entropy": 2}], "variant 1: unknown key"),
        ([{"share": 0.1, "players": 5}], "variant 1: players must be from 2 to 4"),
        ([{"share": 0.1, "win_out_of_turn": None}], "variant 1: .* true or false"),
        ([DUEL, DUEL | {"partners": True}], "variant 2: partners needs 4 players"),
        ([{"share": 0.1, "board": "small", "players": 4}], "variant 1: .*4 players need"),
        (["duel"], "variant 1: a variant must be a mapping"),
    ],
)
def test_a_wrong_variant_is_named_with_the_cause(variants, reason):
    with pytest.raises(KatanError, match=reason):
        TrainConfig(variants=variants)


def test_positions_have_no_variants():
    with pytest.raises(KatanError, match="there can be no variants"):
        TrainConfig(variants=DUEL, positions="endgames")


def test_rules_are_held_out_of_a_variants_ranges():
    config = TrainConfig(variants={"share": 0.5, "card_deck": "1-20 knight"}, held_out=0.3)
    assert len(kept := katan_agents.held_out_rules(config, 3)) == 3
    assert all("knight" in each["card_deck"] for each in kept)


def test_variants_survive_a_settings_file(tmp_path):
    odd = {"share": 0.5, "board": [BOARD, "small"], "offers_per_turn": None}
    config = TrainConfig(variants=[DUEL, odd | {"robber_on_desert": True}], board=BOARD)
    (file := tmp_path / "config.toml").write_text(config.to_toml())
    assert TrainConfig(**read_settings(file)) == config == replace(config)


def test_the_command_takes_a_flag_for_each_and_the_run_resumes(tmp_path):
    flags = "--variants share=0.25 board=small --variants share=0.5 partners=true dice-deck=[0,24]"
    assert main(["train", *BRIEF, *flags.split(), "--out", str(tmp_path)]) == 0
    assert main(["train", "--resume", str(tmp_path), "--steps", "600"]) == 0
    assert int(logged(tmp_path)[-1]["time/steps"]) >= 600
    assert read_settings(tmp_path / "config.toml")["variants"] == (
        {"share": 0.25, "board": ("small",)},
        {"share": 0.5, "partners": (True,), "dice_deck": (0, 24)},
    )
    with pytest.raises(KatanError, match="variants cannot change"):
        katan_agents.resume(tmp_path, variants=[DUEL])


def test_the_command_says_how_to_write_a_variant(capsys):
    for flag, reason in (("duel", "KEY=VALUE"), ("[{'share':1},{}]", "variant 2: it needs")):
        assert main(["train", "--variants", flag]) == 2
        assert reason in capsys.readouterr().err


def test_the_recipe_of_champion_3_makes_games_and_trains(tmp_path):
    settings = read_settings(ROOT / "agents/champion/champion-3-start.toml")
    plain = [it for it in tables(**settings) if "-" not in it["costs"] + it["card_deck"]]
    assert {Game(seed=0, **it).players for it in plain} == {2, 3, 4}
    small = {"steps": 1, "threads": 1, "games": 16, "rollout_steps": 40}
    with pytest.warns(UserWarning, match="may get none of the games"):
        run = katan_agents.train(tmp_path, TrainConfig(**settings | small), progress=False)
    assert katan_agents.load(run).judges_waiting
