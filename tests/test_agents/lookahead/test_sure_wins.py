import numpy as np
import pytest
from helpers import RESOURCES, SETTLEMENT, game_with, trail

from katan_agents.lookahead.kernels import QUIET, Playouts, advance
from katan_agents.lookahead.playouts import joined
from katan_agents.lookahead.sure_wins import WinSearch
from katan_env.internal.engine import NO_ACTION
from katan_env.internal.games import states_of


def searched(game):
    """The moves of the shortest sure win, and how many positions were looked at."""
    playouts, search = (
        Playouts.of(joined([states_of(game)]), np.zeros((1, 0, 16), np.int8), np.array([QUIET])),
        WinSearch.allocate(True),
    )
    advance(playouts, np.zeros(1, np.int64), np.full((1, 1), NO_ACTION), search)
    return playouts.progress["moves_to_win"][0], np.count_nonzero(search.visited)


@pytest.mark.parametrize(
    ("cities", "hand", "points"),
    [
        ([0, 2, 52], {"wool": 19}, 10),  # too few cards, at the best of rates
        ([0, 2, 52, 21], dict.fromkeys(RESOURCES, 19), 16),  # too few pieces
    ],
)
def test_a_hoard_that_cannot_win_is_not_searched(cities, hand, points):
    player = {"cities": cities, "hand": hand, "roads": trail(0, 4, 8)}
    assert searched(game_with(player, points_to_win=points)) == (0, 0)


def test_a_settlement_may_win_by_cutting_the_longest_road():
    player = {"cities": [52, 21, 30], "settlements": [2], "hand": SETTLEMENT}
    player["roads"] = trail(2, 6, 10, 14, 9, 13)
    rival = {"settlements": [0], "roads": trail(0, 4, 8, 13, 18, 23, 17)}
    assert searched(game_with(player, rival, longest_road=1))[0] == 1
