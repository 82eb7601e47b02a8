import pytest
from helpers import game_with, held, island, random_play
from oracles import misplaced_moves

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


def closed_hexes(*players, **keys):
    game = game_with(*players, **{"phase": "robber", "friendly_robber": 2, **keys})
    return {hex_ for hex_ in range(19) if f"robber {hex_}" not in game.legal_moves()}


def test_the_friendly_robber_spares_a_rival_with_few_public_points():
    mover, poor, rich = {"settlements": [53]}, {"cities": [8]}, {"cities": [6], "settlements": [9]}
    assert closed_hexes(mover, poor, rich) == {9, 0, 1, 4}  # also hex 1, which the rich one shares
    assert closed_hexes(mover, poor, rich, friendly_robber=3) == {9, 0, 1, 4, 2, 5}
    assert closed_hexes(mover, poor, rich, friendly_robber=1) == {9}
    assert closed_hexes(mover, poor, rich, largest_army=1) == {9}
    assert closed_hexes(mover, poor, rich, active=1) == {9, 18}


def test_the_friendly_robber_holds_for_a_knight_and_leaves_discards_alone():
    players = {"cards": {"knight": 1}}, {"settlements": [0], "hand": {"ore": 8}}
    game = game_with(*players, friendly_robber=2, moves=["knight"])
    with pytest.raises(
        IllegalMove, match="friendly robber spares hex 0, where a rival has at most 2"
    ):
        game.play("robber 0")
    assert game_with(*players, friendly_robber=2, phase="roll", moves=["roll = 7"]).actor == 1


def test_the_friendly_robber_goes_anywhere_when_no_hex_is_left():
    players, keys = ({}, {"settlements": [4, 13]}), {"seats": 2, **island({0, 1, 4})}
    assert closed_hexes(*players, **keys) == set(range(19)) - {1, 4}
    players = {}, {"settlements": [13]}  # the desert is free, but only `official` allows it
    assert closed_hexes(*players, **keys, robber=1) == set(range(19)) - {0}
    assert closed_hexes(*players, **keys, robber=1, rules="katan") == set(range(19)) - {4}


@pytest.mark.parametrize("seed", range(4))
def test_the_friendly_robber_goes_where_a_slow_oracle_says(seed):
    options = {"players": 3, "board": (None, "small")[seed % 2], "friendly_robber": 2 + seed}
    games = random_play(seed, 500, offers_per_turn=0, **options)
    wrong = [misplaced_moves(game) for game in games if game.phase == "robber"]
    assert len(wrong) > 10
    assert not any(wrong)
