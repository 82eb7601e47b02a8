from collections import Counter

import pytest
from helpers import CARD, game_with, held, trail

from katan_env import Game, IllegalMove

ROUND = ["end", "roll = 2", "end"]


def test_the_deck_holds_twenty_five_cards_and_runs_out():
    bought = Counter()
    for _ in range(25):
        player = {"cards": dict(bought), "hand": CARD}
        game = game_with(player, points_to_win=22)
        bought[game.play("buy").removeprefix("buy = ")] += 1
    assert bought == {
        "knight": 14,
        "victory-point": 5,
        "road-building": 2,
        "plenty": 2,
        "monopoly": 2,
    }
    with pytest.raises(IllegalMove, match="the deck is empty"):
        game_with({"hand": CARD}, {"cards": dict(bought)}, moves=["buy"])


def test_each_card_left_in_the_deck_is_equally_likely_to_be_bought():
    position = game_with({"hand": CARD}, {"cards": {"knight": 10, "plenty": 2}}).position()
    bought = Counter(Game.from_position(position, seed).play("buy") for seed in range(390))
    left = {"knight": 4, "victory-point": 5, "road-building": 2, "monopoly": 2}
    expected = {f"buy = {card}": 30 * count for card, count in left.items()}
    assert bought.keys() == expected.keys()
    chi_squared = sum((bought[move] - mean) ** 2 / mean for move, mean in expected.items())
    assert chi_squared < 16.3  # the 99.9% point for three degrees of freedom


def test_a_card_that_has_left_the_deck_cannot_be_bought():
    with pytest.raises(IllegalMove, match="the deck has no monopoly"):
        game_with(
            {"hand": CARD},
            {"cards": {"monopoly": 1}, "played": {"monopoly": 1}},
            moves=["buy = monopoly"],
        )


def test_a_card_waits_for_a_later_turn():
    game = game_with({"hand": CARD}, seats=2, moves=["buy = knight"])
    with pytest.raises(IllegalMove, match="in the turn it is bought"):
        game.play("knight")
    for move in ROUND:
        game.play(move)
    assert "knight" in game.legal_moves()


def test_one_card_is_played_in_a_turn_even_if_it_came_before_the_roll():
    moves = ["knight", "robber 0", "roll = 2", "monopoly ore"]
    with pytest.raises(IllegalMove, match="only one development card"):
        game_with({"cards": {"knight": 1, "monopoly": 1}}, phase="roll", moves=moves)


def test_only_official_rules_allow_progress_cards_before_the_roll():
    player = {
        "settlements": [0],
        "cards": {"knight": 1, "plenty": 1, "monopoly": 1, "road-building": 1},
    }
    assert game_with(player, phase="roll", rules="katan").legal_moves() == ["roll", "knight"]
    official = game_with(player, phase="roll", moves=["road-building", "road 0-3", "road 3-7"])
    assert official.legal_moves() == ["roll"]


def test_a_victory_point_counts_at_once_and_stays_hidden():
    game = game_with({"hand": CARD}, moves=["buy = victory-point"])
    assert (game.points(0), game.public_points(0), game.legal_moves()) == (1, 0, ["end"])


def test_a_knight_robs_and_nobody_discards():
    victim = {"settlements": [0], "hand": {"ore": 12}}
    game = game_with({"cards": {"knight": 1}}, victim, moves=["knight", "robber 0", "steal 1"])
    assert (held(game, 0), held(game, 1), game.phase) == ({"ore": 1}, {"ore": 11}, "main")


def test_road_building_places_two_free_roads_before_anything_else():
    game = game_with(
        {"settlements": [0], "cards": {"road-building": 1}}, moves=["road-building", "road 0-3"]
    )
    assert game.legal_moves() == ["road 0-4", "road 3-7"]
    game.play("road 3-7")
    assert (game.phase, game.road_length(0)) == ("main", 2)


def test_road_building_places_one_road_if_no_second_place_is_left():
    player = {"settlements": [0], "cards": {"road-building": 1}}
    game = game_with(player, {"roads": ["0-4", "3-7"]}, moves=["road-building", "road 0-3"])
    assert (game.phase, game.position()["players"][0]["roads"]) == ("main", ["0-3"])


def test_road_building_places_one_road_if_no_second_piece_is_left():
    roads = trail(0, 4, 1, 5, 2, 6, 10, 15, 20, 26, 32, 37, 42, 46, 50)
    game = game_with(
        {"roads": roads, "cards": {"road-building": 1}}, moves=["road-building", "road 50-53"]
    )
    assert game.phase == "main"


def test_road_building_is_not_playable_without_a_place():
    player = {"settlements": [0], "cards": {"road-building": 1}}
    with pytest.raises(IllegalMove, match="no road can be placed"):
        game_with(player, {"roads": ["0-3", "0-4"]}, moves=["road-building"])


def test_year_of_plenty_takes_two_cards_that_the_bank_has():
    game = game_with({"cards": {"plenty": 1}}, {"hand": {"ore": 18}})
    for move in ("plenty ore ore", "plenty ore"):
        with pytest.raises(IllegalMove, match="two cards that the bank has"):
            game.play(move)
    game.play("plenty wool ore")
    assert held(game, 0) == {"wool": 1, "ore": 1}


def test_year_of_plenty_takes_the_banks_last_card_and_is_not_playable_after_that():
    hoard = {"brick": 19, "lumber": 19, "wool": 19, "grain": 19}
    assert game_with({"cards": {"plenty": 1}}, {"hand": {**hoard, "ore": 18}}).legal_moves() == [
        "end",
        "plenty ore",
    ]
    assert game_with({"cards": {"plenty": 1}}, {"hand": {**hoard, "ore": 19}}).legal_moves() == [
        "end"
    ]


def test_monopoly_takes_all_of_one_resource_from_everyone():
    rivals = [{"hand": {"ore": 2, "wool": 1}}, {}, {"hand": {"ore": 4}}]
    game = game_with({"cards": {"monopoly": 1}}, *rivals, moves=["monopoly ore"])
    assert [held(game, seat) for seat in range(4)] == [{"ore": 6}, {"wool": 1}, {}, {}]
