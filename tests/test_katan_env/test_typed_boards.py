"""A real board can be typed in."""

import pytest
from helpers import BOARD, game_with

from katan_env import Game, KatanError, Record
from katan_env.engine.island import island_without
from katan_env.observation import Corner, tensors
from katan_env.text.boards import harbours_by_edge
from katan_env.text.vocabulary import EDGE_NAMES

EDGES = ["7-11", "21-27", "43-47", "48-52", "50-53", "32-37", "15-20", "2-6", "1-4"]
HARBOURS = dict(zip(EDGES, BOARD["harbours"], strict=True))


def board_of(game):
    return {key: game.position()[key] for key in BOARD}


def test_hexes_take_the_rulebooks_names():
    text = ", ".join(BOARD["hexes"])
    names = {"brick": "Hills", "lumber": "forest", "wool": "PASTURE", "grain": "fields"}
    for ours, theirs in {**names, "ore 5": "mountains 5", "ore 6": "mountain 6"}.items():
        text = text.replace(ours, theirs)
    assert board_of(Game(board={**BOARD, "hexes": text.split(", ")})) == BOARD


def test_a_harbour_serves_the_two_corners_of_its_edge():
    moved = {"harbours": HARBOURS}
    served, unserved = ({"settlements": [corner], "hand": {"ore": 2}} for corner in (27, 5))
    assert "bank ore wool" in game_with(served, **moved).legal_moves()
    assert "bank ore wool" not in game_with(unserved, **moved).legal_moves()
    assert "bank ore wool" in game_with(unserved).legal_moves()
    corners = tensors(game_with(**moved).observe(0)).corners
    assert corners[:, Corner.HARBOUR + 4].nonzero()[0].tolist() == [21, 27]


def test_harbours_side_by_side_keep_their_edges():
    """Four alike in a row, over the corner where a walk round the coast starts."""
    edges = ["7-11", "0-3", "1-4", "2-5", "6-10", "15-20", "26-32", "37-42", "46-50"]
    harbours = dict(zip(edges, sorted(BOARD["harbours"]), strict=True))
    assert board_of(Game(board={**BOARD, "harbours": harbours}))["harbours"] == harbours


def test_the_coast_has_thirty_edges():
    coast = island_without([0] * 19).coast
    assert len(coast) == 30
    assert {*EDGES, *harbours_by_edge(BOARD["harbours"])} < {
        EDGE_NAMES[e] for e in sorted(island_without([0] * 19).coast)
    }


def test_harbours_on_the_standard_places_are_written_as_a_list():
    game = Game(board={**BOARD, "harbours": harbours_by_edge(BOARD["harbours"])})
    assert (game.position()["version"], board_of(game)) == (2, BOARD)


@pytest.mark.parametrize("typed", ["11-7 any", "7 - 11: 3:1", "7 11 = ANY"])
def test_a_record_takes_harbours_as_people_type_them(typed):
    record = Record.of(Game(board={**BOARD, "harbours": HARBOURS}))
    assert Record.loads(record.dumps().replace("7-11 any", typed)) == record


@pytest.mark.parametrize(
    ("edge", "reason"),
    [
        ("8-13", "8-13 is inland"),
        ("0-4", "two harbours share corner 4"),
        ("4-1", "two harbours share corner 1"),
        ("7-53", "no edge joins"),
        ("1-4", "9 entries, not 8"),
    ],
)
def test_a_harbour_in_an_impossible_place_is_refused(edge, reason):
    harbours = dict(zip([edge, *EDGES[1:]], BOARD["harbours"], strict=True))
    with pytest.raises(KatanError, match=reason):
        Game(board={**BOARD, "harbours": harbours})
