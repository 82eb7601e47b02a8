import pytest
from helpers import CARD, CITY, ROAD, SETTLEMENT, game_with, held, trail

from katan_env import IllegalMove

FIFTEEN_ROADS = trail(0, 4, 1, 5, 2, 6, 10, 15, 20, 26, 32, 37, 42, 46, 50, 53)


@pytest.mark.parametrize(
    ("move", "cost"),
    [("road 7-12", ROAD), ("settlement 7", SETTLEMENT), ("city 0", CITY), ("buy", CARD)],
)
def test_an_item_takes_its_cost_and_nothing_less_will_do(move, cost):
    pieces = {"settlements": [0], "roads": trail(0, 3, 7)}
    assert held(game_with({**pieces, "hand": cost}, moves=[move]), 0) == {}
    for name in cost:
        with pytest.raises(IllegalMove, match=f"lacks 1 {name}"):
            game_with({**pieces, "hand": {**cost, name: cost[name] - 1}}, moves=[move])


def test_a_road_touches_ones_own_road_or_building():
    game = game_with({"settlements": [0], "roads": ["49-53"], "hand": ROAD})
    assert game.legal_moves() == [
        "road 0-3",
        "road 0-4",
        "road 45-49",
        "road 49-52",
        "road 50-53",
        "end",
    ]


def test_a_road_does_not_continue_through_another_players_building():
    game = game_with({"roads": trail(0, 4, 8), "hand": ROAD}, {"settlements": [8]})
    with pytest.raises(IllegalMove, match="through another player's building"):
        game.play("road 8-12")


def test_a_road_continues_past_another_players_road():
    game = game_with({"roads": ["4-8"], "hand": ROAD}, {"roads": ["8-13"]})
    assert "road 8-12" in game.legal_moves()
    with pytest.raises(IllegalMove, match="already has a road"):
        game.play("road 8-13")


def test_a_settlement_stands_on_ones_road_away_from_all_buildings():
    game = game_with({"roads": trail(0, 3, 7, 12), "hand": SETTLEMENT}, {"cities": [4]})
    assert [move for move in game.legal_moves() if "settlement" in move] == [
        f"settlement {corner}" for corner in (3, 7, 12)
    ]
    with pytest.raises(IllegalMove, match="not on a road"):
        game.play("settlement 30")


def test_a_city_replaces_ones_own_settlement_whose_piece_returns():
    hand = {"brick": 1, "lumber": 1, "wool": 1, "grain": 3, "ore": 3}
    game = game_with(
        {"settlements": [0, 1, 2, 21, 26], "roads": ["49-53"], "hand": hand}, {"settlements": [47]}
    )
    with pytest.raises(IllegalMove, match="no settlement piece left"):
        game.play("settlement 53")
    with pytest.raises(IllegalMove, match="no settlement on corner 47"):
        game.play("city 47")
    game.play("city 0")
    game.play("settlement 53")
    assert game.points(0) == 7


def test_cities_and_roads_run_out():
    player = {
        "cities": [0, 1, 2, 21],
        "settlements": [47],
        "roads": FIFTEEN_ROADS,
        "hand": CITY | ROAD,
    }
    for move in ("city 47", "road 49-53"):
        with pytest.raises(IllegalMove, match="piece left"):
            game_with(player, points_to_win=15, moves=[move])


def test_nothing_is_built_before_the_roll():
    with pytest.raises(IllegalMove, match="must roll first"):
        game_with({"settlements": [0], "hand": CITY}, phase="roll", moves=["city 0"])
