from dataclasses import asdict

import pytest
from helpers import CARD, ROAD, SETTLEMENT, game_with, trail

from katan_env import Game, IllegalMove

NORTH = trail(3, 0, 4, 1, 5, 2, 6)
SOUTH = trail(47, 51, 48, 52, 49, 53, 50)
WEST = trail(11, 16, 21, 27, 33, 38)
CUTTER = {"roads": ["4-8"], "hand": SETTLEMENT}  # settles on corner 4, two roads into NORTH


def test_the_fifth_road_in_a_row_takes_the_longest_road():
    game = game_with({"roads": NORTH[:3], "hand": {"brick": 2, "lumber": 2}}, moves=["road 1-5"])
    assert game.longest_road is None
    game.play("road 2-5")
    assert (game.longest_road, game.points(0)) == (0, 2)


def test_the_longest_road_passes_only_to_a_strictly_longer_one():
    player = {"roads": NORTH[:4], "hand": {"brick": 2, "lumber": 2}}
    game = game_with(player, {"roads": SOUTH[:5]}, longest_road=1, moves=["road 2-5"])
    assert game.longest_road == 1
    game.play("road 2-6")
    assert game.longest_road == 0


@pytest.mark.parametrize(
    ("roads", "length"),
    [
        (trail(0, 4, 8, 12, 7, 3, 0), 6),
        ([*trail(0, 4, 8, 12, 7, 3, 0), *trail(4, 1, 5, 9, 13, 8)], 11),
        ([*trail(0, 4, 8, 12), *trail(8, 13, 18)], 4),
        ([*NORTH[:2], *SOUTH[:3]], 3),
    ],
    ids=["ring", "two rings", "fork", "apart"],
)
def test_a_trail_uses_no_road_twice(roads, length):
    assert game_with({"roads": roads}).road_length(0) == length


def test_a_road_that_joins_two_networks_counts_both():
    game = game_with({"roads": NORTH[:2] + NORTH[3:], "hand": ROAD}, moves=["road 1-4"])
    assert game.road_length(0) == 6


def test_only_a_rivals_building_ends_a_trail_and_the_road_up_to_it_counts():
    assert game_with({"roads": NORTH, "settlements": [4]}).road_length(0) == 6
    assert game_with({"roads": NORTH}, {"settlements": [4]}).road_length(0) == 4
    assert game_with({"roads": NORTH}, {"settlements": [3, 6]}).road_length(0) == 6


@pytest.mark.parametrize(
    ("holder_roads", "rivals", "holder"),
    [
        ([*NORTH, "6-10"], [{"roads": SOUTH[:5]}], 1),
        ([*NORTH, "6-10"], [{"roads": SOUTH}], 2),
        (NORTH, [{"roads": SOUTH[:5]}, {"roads": WEST}], None),
        (NORTH, [{"roads": SOUTH[:4]}], None),
    ],
    ids=[
        "a tied holder keeps it",
        "a sole leader takes it",
        "tied leaders leave it",
        "all too short",
    ],
)
def test_after_a_cut(holder_roads, rivals, holder):
    game = game_with(
        CUTTER, {"roads": holder_roads}, *rivals, longest_road=1, moves=["settlement 4"]
    )
    assert game.longest_road == holder
    assert [game.points(seat) for seat in (1, 2)] == [2 * (holder == seat) for seat in (1, 2)]


@pytest.mark.parametrize(
    ("played", "rival", "holder"), [(1, 0, None), (2, 0, 0), (2, 3, 1), (3, 3, 0)]
)
def test_the_largest_army_needs_three_knights_and_strictly_the_most(played, rival, holder):
    player = {"cards": {"knight": 1}, "knights": played}
    game = game_with(
        player, {"knights": rival}, largest_army=1 if rival else None, moves=["knight"]
    )
    assert game.largest_army == holder
    assert [game.points(seat) for seat in (0, 1)] == [2 * (holder == seat) for seat in (0, 1)]


def test_the_agreed_points_win_and_end_the_game():
    game = game_with(
        {"cities": [0, 2], "hand": CARD}, points_to_win=5, moves=["buy = victory-point"]
    )
    assert (game.winner, game.actor, game.legal_moves()) == (0, None, [])
    with pytest.raises(IllegalMove, match="the game is over"):
        game.play("end")


def handed_the_winning_award(cutter=CUTTER, active=0, **keys):
    bystander = {"roads": SOUTH[:5], "cities": [21, 26, 30, 38]}
    clockwise = [cutter, {"roads": NORTH}, bystander, {}]
    players = [clockwise[seat - active] for seat in range(4)]
    holder = (active + 1) % 4
    return game_with(*players, active=active, longest_road=holder, moves=["settlement 4"], **keys)


def test_katan_rules_let_a_player_win_out_of_turn():
    assert handed_the_winning_award(rules="katan").winner == 2


@pytest.mark.parametrize("active", [0, 1, 2, 3])
def test_the_active_player_wins_if_two_have_the_points(active):
    cutter = {**CUTTER, "cities": [10, 11, 18, 19], "cards": {"victory-point": 1}}
    game = handed_the_winning_award(cutter, active, rules="katan")
    assert game.points(active) == game.points((active + 2) % 4) == 10
    assert game.winner == active


def test_official_rules_let_a_player_win_only_from_the_first_moment_of_their_turn():
    game = handed_the_winning_award()
    for move in ("end", "roll = 2"):
        game.play(move)
    assert game.winner is None
    game.play("end")
    assert game.winner == 2


@pytest.mark.parametrize("switch", asdict(Game().rules))
def test_each_switch_can_be_set_alone(switch):
    katan, official = (asdict(Game(rules=preset).rules) for preset in ("katan", "official"))
    rules = Game(rules="official", **{switch: katan[switch]}).rules
    assert [name for name, value in asdict(rules).items() if value != official[name]] == [switch]
    winner = handed_the_winning_award(rules=rules).winner
    assert winner == (2 if switch == "win_out_of_turn" else None)
