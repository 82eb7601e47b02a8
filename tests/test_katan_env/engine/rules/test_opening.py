from collections import Counter

import pytest
from helpers import game_with, held

from katan_env import Game, IllegalMove

TWO_PLAYERS = [
    *("settlement 8", "road 4-8", "settlement 39", "road 34-39"),
    *("settlement 41", "road 36-41", "settlement 14", "road 9-14"),
]


def placers(game):
    seats = []
    while game.phase.startswith("setup"):
        seats += [game.actor] * (game.phase == "setup")
        game.play(game.legal_moves()[0])
    return seats


@pytest.mark.parametrize("players", [2, 3, 4])
@pytest.mark.parametrize("rules", ["katan", "official"])
def test_placement_goes_there_and_back_and_the_first_to_place_starts(players, rules):
    starters = set()
    for seed in range(16):
        game = Game(players, rules, seed=seed)
        seats = placers(game)
        assert sorted(seats[:players]) == list(range(players))
        assert seats[players:] == seats[:players][::-1]
        assert (game.phase, game.actor) == ("roll", seats[0])
        starters.add(game.actor)
    assert len(starters) == players


def test_katan_rules_place_in_any_order_of_the_rolls_with_equal_odds():
    orders = Counter(tuple(Game(seed=seed).position()["order"]) for seed in range(1200))
    assert len(orders) == 24
    assert min(orders.values()) > 25
    assert max(orders.values()) < 80


def test_official_rules_place_clockwise_from_the_highest_roller():
    orders = {tuple(Game(rules="official", seed=seed).position()["order"]) for seed in range(60)}
    assert orders == {(0, 1, 2, 3), (1, 2, 3, 0), (2, 3, 0, 1), (3, 0, 1, 2)}


def test_turns_go_clockwise_whatever_the_order_of_placement():
    game = game_with(phase="setup", rules="katan", order=[2, 0, 3, 1])
    assert placers(game) == [2, 0, 3, 1, 1, 3, 0, 2]
    game.play("roll = 2")
    game.play("end")
    assert game.actor == 3


def test_official_rules_pay_for_the_second_settlement_only():
    game = game_with(seats=2, phase="setup", moves=TWO_PLAYERS)
    assert held(game, 0) == {"wool": 1, "grain": 1, "ore": 1}


def test_katan_rules_pay_for_both_settlements_as_they_are_placed():
    game = game_with(seats=2, phase="setup", rules="katan", moves=TWO_PLAYERS[:1])
    assert held(game, 0) == {"lumber": 1, "grain": 1, "ore": 1}
    for move in TWO_PLAYERS[1:]:
        game.play(move)
    assert held(game, 0) == {"lumber": 1, "wool": 1, "grain": 2, "ore": 2}


def test_the_desert_pays_no_starting_card():
    game = game_with(phase="setup", rules="katan", moves=["settlement 18"])
    assert held(game, 0) == {"lumber": 1, "grain": 1}


def test_a_starting_road_touches_the_settlement_just_placed():
    game = game_with(seats=2, phase="setup", moves=TWO_PLAYERS[:5])
    assert game.legal_moves() == ["road 36-41", "road 41-45", "road 41-46"]
    with pytest.raises(IllegalMove, match="does not touch the settlement just placed"):
        game.play("road 39-43")


def test_a_starting_settlement_keeps_its_distance():
    game = game_with(phase="setup", moves=["settlement 21", "road 21-27"])
    with pytest.raises(IllegalMove, match="corner 16 is next to a settlement"):
        game.play("settlement 16")
