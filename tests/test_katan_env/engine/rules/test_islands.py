from collections import Counter

import numpy as np
import pytest
from helpers import BOARD, game_with, island, random_play
from oracles import misplaced_moves, random_island

from katan_env import Game, GameBatch, IllegalMove, InvalidPosition, KatanError, Record
from katan_env.observation import HEX_NEIGHBOURS

MIDDLE = (4, 5, 8, 9, 10, 13, 14)
RING = island(set(range(19)) - {9})  # round a lake
HORSESHOE = island({0, 3, 7, 8, 9, 5, 2})  # corners 4 and 1 face each other over hex 1


@pytest.mark.parametrize("seed", range(6))
def test_pieces_and_the_robber_go_where_a_slow_oracle_says(seed):
    players, rules = 2 + seed % 3, ("katan", "official")[seed % 2]
    board, phases = random_island(np.random.default_rng(seed), players), set()
    for game in random_play(
        seed, 350, players=players, rules=rules, board=board, offers_per_turn=0
    ):
        assert not misplaced_moves(game)
        phases.add(game.phase)
    assert {"setup", "setup-road", "main", "robber"} <= phases
    assert Record.loads(Record.of(game).dumps()).game().position() == game.position()


def test_a_board_comes_back_as_it_was_given():
    random = np.random.default_rng(0)
    for board in (random_island(random, 2) for _ in range(60)):
        assert board.items() <= Game(2, board=board).position().items()


@pytest.mark.parametrize("edges", [("18-23", "24-30", "29-35"), ("18-24", "23-29", "30-35")])
def test_harbours_may_fill_the_shore_of_a_lake(edges):
    harbours = dict(zip(edges, ("ore", "any", "any"), strict=True))
    assert Game(board=RING | {"harbours": harbours}).position()["harbours"] == harbours


def test_no_road_crosses_the_sea_between_two_corners_of_land():
    rich = {"settlements": [4], "hand": {"brick": 1, "lumber": 1}}
    game = game_with(rich, seats=2, **island({0, 3, 4, 5, 2}))
    assert {"road 0-4", "road 4-8"} <= set(game.legal_moves())
    with pytest.raises(IllegalMove, match="edge 1-4 is out at sea"):
        game.play("road 1-4")
    game = game_with({**rich, "settlements": [8]}, seats=2, **HORSESHOE)
    with pytest.raises(IllegalMove, match="edge 8-13 is out at sea"):
        game.play("road 8-13")


def test_nothing_goes_to_sea():
    with pytest.raises(IllegalMove, match="corner 0 is out at sea"):
        Game(2, board="small").play("settlement 0")
    with pytest.raises(IllegalMove, match="hex 9 is sea"):
        game_with(phase="robber", **RING).play("robber 9")


@pytest.mark.parametrize(
    ("player", "keys", "reason"),
    [
        ({"cities": [0]}, {}, "corner 0 has a building, but is out at sea"),
        ({"roads": ["4-8"]}, {}, "edge 4-8 has a road, but is out at sea"),
        ({}, {"robber": 0}, "hex 0, which is sea"),
    ],
)
def test_a_position_with_something_at_sea_is_refused(player, keys, reason):
    with pytest.raises(InvalidPosition, match=reason):
        game_with(player, seats=2, **island(MIDDLE), **keys)


def test_the_robber_starts_on_the_first_desert():
    hexes = ["sea", "ore 6", "desert", "ore 6", "desert", *["ore 6"] * 14]
    board = {"hexes": hexes, "custom": True}
    assert Game(board=board).position()["robber"] == 2
    assert Game.from_position({**board, "players": [{}, {}]}).position()["robber"] == 2


def test_the_richest_roll_is_paid_by_the_usual_rule():
    board = {"hexes": ["desert", *["ore 6"] * 18], "custom": True}
    owners = ({"cities": [13, 18 + 5, 24, 35]}, {"cities": [14, 25, 36, 34]})
    assert game_with(*owners, phase="roll", moves=["roll = 6"], **board).hand(0)["ore"] == 0
    assert game_with(owners[0], phase="roll", moves=["roll = 6"], **board).hand(0)["ore"] == 19


@pytest.mark.parametrize(
    ("board", "reason"),
    [
        (RING | {"custom": False}, r'1 sea hexes, but the game has 0; .*"custom": true'),
        (BOARD | {"harbours": []}, r'9 entries, not 0; .*"custom": true'),
        (RING | {"custom": "yes"}, "custom must be true or false"),
        (island({0, 1, 2, 3, 4, 12, 13, 14, 16, 17, 18}), "in one piece"),
        ({"hexes": ["ore 6"] * 19, "custom": True}, "needs a desert"),
        ({"hexes": ["ore 6", *["desert"] * 18], "custom": True}, "two hexes that produce"),
        ({"hexes": ["sea"] * 19, "custom": True}, "two hexes that produce"),
        ({"hexes": ["ore 7", *RING["hexes"][1:]], "custom": True}, "numbered 7"),
        ({"hexes": ["sea 5", *RING["hexes"][1:]], "custom": True}, "the sea has no number"),
        (RING | {"harbours": {"4-8": "ore"}}, "4-8 is inland"),
        (island(range(3, 19)) | {"harbours": {"0-3": "ore"}}, "0-3 is out at sea"),
        (RING | {"harbours": ["ore"] * 10}, "at most 9 entries"),
        ("small", "24 corners, and 4 players need at least 29.*at most 3"),
        ("smal", '"small"'),
    ],
)
def test_a_board_that_cannot_be_played_is_refused_with_the_cause(board, reason):
    with pytest.raises(KatanError, match=reason):
        Game(board=board)


def test_there_must_be_more_corners_than_set_up_can_close():
    three, five = island({0, 1, 4}), island({0, 1, 3, 4, 5})  # of 13 and 19 corners
    assert Game(2, board=three).players == 2
    with pytest.raises(KatanError, match="19 corners, and 3 players need at least 21"):
        Game(3, board=five)


def test_the_box_is_no_custom_board_even_if_it_says_so():
    assert (
        Game(seed=0, board=BOARD | {"custom": True}).position()
        == Game(seed=0, board=BOARD).position()
    )


def test_the_small_island_is_shuffled_for_every_game():
    batch, boards = GameBatch(20, seed=0, players=3, board="small", max_decisions=1), set()
    for _ in range(5):
        batch.step(batch.random_actions())
        for position in (batch.game(index).position() for index in range(20)):
            hexes = position["hexes"]
            assert [hex_ for hex_, name in enumerate(hexes) if name != "sea"] == list(MIDDLE)
            words = Counter(word for hex_ in MIDDLE for word in hexes[hex_].split())
            assert words == Counter(
                [
                    "lumber",
                    "brick",
                    "wool",
                    "grain",
                    "grain",
                    "ore",
                    "desert",
                    "4",
                    "5",
                    "6",
                    "8",
                    "9",
                    "10",
                ]
            )
            six, eight = ([name[-2:] for name in hexes].index(f" {n}") for n in (6, 8))
            assert six not in HEX_NEIGHBOURS[eight]
            assert (position["harbours"], hexes[position["robber"]]) == ({}, "desert")
            boards.add(tuple(hexes))
    assert len(boards) > 95
