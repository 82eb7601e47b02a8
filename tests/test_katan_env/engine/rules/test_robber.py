import pytest
from helpers import game_with, held

from katan_env import Game, IllegalMove


def seven(*players, moves=(), **keys):
    return game_with(*players, phase="roll", moves=["roll = 7", *moves], **keys)


def discarders(game):
    seats = []
    while game.phase == "discard":
        seats.append(game.actor)
        game.play(game.legal_moves()[0])
    return seats


def test_hands_over_the_limit_lose_half_rounded_down_clockwise_from_the_roller():
    game = seven({"hand": {"ore": 9}}, {"hand": {"wool": 7}}, {}, {"hand": {"grain": 8}}, active=1)
    assert discarders(game) == [3] * 4 + [0] * 4
    assert (game.phase, game.actor) == ("robber", 1)


def test_the_hand_limit_can_be_agreed():
    assert discarders(seven({"hand": {"ore": 9}}, {"hand": {"wool": 10}}, hand_limit=9)) == [1] * 5


def test_development_cards_do_not_count_towards_the_limit():
    assert seven({"hand": {"ore": 7}, "cards": {"knight": 3}}).phase == "robber"


def test_a_player_chooses_what_to_discard_from_what_they_hold():
    game = seven({"hand": {"ore": 7, "wool": 1}})
    assert game.legal_moves() == ["discard wool", "discard ore"]
    with pytest.raises(IllegalMove, match="holds no brick"):
        game.play("discard brick")


def test_the_robber_must_move():
    with pytest.raises(IllegalMove, match="another hex"):
        seven(robber=4, moves=["robber 4"])


def test_only_official_rules_let_the_robber_return_to_the_desert():
    assert "robber 9" in seven(robber=4).legal_moves()
    with pytest.raises(IllegalMove, match="a producing hex"):
        seven(robber=4, rules="katan", moves=["robber 9"])


def test_a_victim_has_a_building_at_the_hex_and_a_card():
    own = {"settlements": [0], "hand": {"ore": 1}}
    victim, penniless, distant = (
        {"cities": [8], "hand": {"wool": 2}},
        {"settlements": [7]},
        {"settlements": [50], "hand": {"ore": 1}},
    )
    game = seven(own, penniless, victim, distant, moves=["robber 0"])
    assert game.legal_moves() == ["steal 2"]
    assert game.play("steal 2") == "steal 2 = wool"
    assert (held(game, 0), held(game, 2), game.phase) == (
        {"wool": 1, "ore": 1},
        {"wool": 1},
        "main",
    )


def test_with_nobody_to_rob_the_turn_goes_on():
    game = seven({}, {"settlements": [0]}, moves=["robber 0"])
    assert (game.phase, game.position()["robber"]) == ("main", 0)


def test_each_card_is_equally_likely_to_be_stolen():
    victim = {"settlements": [0], "hand": {"ore": 3, "wool": 1}}
    position = seven({}, victim, moves=["robber 0"]).position()
    stolen = [Game.from_position(position, seed).play("steal 1") for seed in range(400)]
    assert 270 < stolen.count("steal 1 = ore") < 330


def test_a_card_that_the_victim_lacks_cannot_be_stolen():
    with pytest.raises(IllegalMove, match="seat 1 holds no brick"):
        seven({}, {"settlements": [0], "hand": {"ore": 1}}, moves=["robber 0", "steal 1 = brick"])
