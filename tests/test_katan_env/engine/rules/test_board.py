from collections import Counter

import pytest
from helpers import BOARD

from katan_env import Game, KatanError, observation


def test_corners_are_numbered_in_reading_order():
    assert observation.HEX_CORNERS[0].tolist() == [0, 4, 8, 12, 7, 3]
    assert observation.HEX_CORNERS[9].tolist() == [18, 24, 30, 35, 29, 23]
    assert len({tuple(edge) for edge in observation.EDGE_CORNERS}) == 72


def test_a_shuffled_board_has_the_components_and_keeps_red_numbers_apart():
    deserts, harbours = set(), set()
    for seed in range(300):
        position = Game(seed=seed).position()
        terrain, numbers = zip(
            *(name.partition(" ")[::2] for name in position["hexes"]), strict=True
        )
        assert Counter(terrain) == Counter(lumber=4, wool=4, grain=4, brick=3, ore=3, desert=1)
        assert sorted(int(n) for n in numbers if n) == sorted(
            [2, 12, *[3, 4, 5, 6, 8, 9, 10, 11] * 2]
        )
        assert sorted(position["harbours"]) == sorted(BOARD["harbours"])
        assert terrain[position["robber"]] == "desert"
        reds = {hex_ for hex_, number in enumerate(numbers) if number in ("6", "8")}
        assert all(reds.isdisjoint(observation.HEX_NEIGHBOURS[hex_].tolist()) for hex_ in reds)
        deserts.add(position["robber"])
        harbours.update(enumerate(position["harbours"]))
    assert len(deserts) == 19
    assert len(harbours) == 9 * 6  # each kind has stood at each place


def test_a_given_board_is_used_as_it_is():
    position = Game(board=BOARD, seed=1).position()
    assert {key: position[key] for key in BOARD} == BOARD


def test_a_board_with_pieces_that_are_not_in_the_box_is_refused():
    with pytest.raises(KatanError, match="4 ore hexes, but the game has 3"):
        Game(board={**BOARD, "hexes": ["ore 8", *BOARD["hexes"][1:]]})
