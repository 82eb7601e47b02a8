"""Boards as people write them, and why one cannot be played."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..engine import components
from ..engine import island as islands
from ..engine.components import DESERT, HARBOUR_SUPPLY, HEX_SUPPLY, NO_HARBOUR, NUMBER_SUPPLY
from ..engine.house import House
from ..engine.island import FEWEST_CORNERS, Island, island_of, island_without
from ..engine.state import State
from ..engine.topology import CORNERS, EDGE_CORNERS, HARBOUR_CORNERS, HARBOURS, HEXES
from ..support import Array, KatanError, WrongType
from ..support.checks import brief, flag
from . import vocabulary
from .vocabulary import EDGE_NAMES, HARBOUR_NAMES, RESOURCE_NAMES, TERRAIN_NAMES, lookup, tidy

BOARD_KEYS = ("hexes", "harbours", "custom")
BOARD_NAMES = SHUFFLED, SMALL = "shuffled", "small"
_HEX_NAMES = (*TERRAIN_NAMES, "sea")
_SEA = _HEX_NAMES.index("sea")
# As the rulebook names the hexes.
_LANDS = dict(zip(("hill", "forest", "pasture", "field", "mountain"), RESOURCE_NAMES, strict=True))
_STANDARD_PLACES = tuple(f"{near}-{far}" for near, far in HARBOUR_CORNERS)
_IF_MEANT = 'if that is meant, say that the board is "custom": true'
_BOX = [sorted(each.tolist()) for each in (HEX_SUPPLY, np.append(NUMBER_SUPPLY, 0), HARBOUR_SUPPLY)]


def read_board(given: object, state: State) -> None:
    """Lay a board, or the outline of a shuffled one, into a state that has its options."""
    board, is_sea = state["board"], state["house"][House.SEA.span]
    if not isinstance(given, str):
        parts = vocabulary.read_mapping("the board", given, BOARD_KEYS)
        is_custom = flag("custom", parts.get("custom", False))
        kinds, board["numbers"] = read_hexes(parts.get("hexes"), is_custom)
        board["terrain"], is_sea[:] = np.minimum(kinds, DESERT), np.equal(kinds, _SEA)
        board["harbours"] = read_harbours(parts.get("harbours"), island_of(state), is_custom)
        board["is_given"] = True
    elif tidy(given) == SMALL:
        board["is_small"], is_sea[:] = True, ~np.isin(np.arange(HEXES), components.SMALL_ISLAND)
    elif tidy(given) != SHUFFLED:
        raise WrongType(f'the board must be a mapping, "shuffled" or "small", not {brief(given)}')
    island, players = island_of(state), int(state["options"]["players"])
    if (corners := len(island.corners)) < FEWEST_CORNERS[players]:
        most = most_players(island)
        hint = f"; it seats at most {most}" * (most > 1)
        raise KatanError(
            f"the island has {corners} corners, and {players} players need at least "
            f"{FEWEST_CORNERS[players]}, or set-up could run out of places{hint}"
        )


def most_players(island: Island) -> int:
    return int(np.flatnonzero(len(island.corners) >= FEWEST_CORNERS)[-1])


def write_board(state: State) -> dict[str, Any]:
    """Harbours are a list if they stand on the standard places, and otherwise a map of edges."""
    board, island = state["board"], island_of(state)
    kinds, numbers = board["terrain"].tolist(), board["numbers"].tolist()
    kinds = [kind if hex_ in island.hexes else _SEA for hex_, kind in enumerate(kinds)]
    placed = islands.harbour_edges(board["harbours"].tolist(), island)
    harbours = {EDGE_NAMES[edge]: HARBOUR_NAMES[kind] for edge, kind in placed.items()}
    is_standard = harbours.keys() == set(_STANDARD_PLACES)
    is_custom = [sorted(each) for each in (kinds, numbers, placed.values())] != _BOX
    hexes = zip(kinds, numbers, strict=True)
    return {
        "hexes": [_HEX_NAMES[kind] + (f" {number}" if number else "") for kind, number in hexes],
        "harbours": [harbours[edge] for edge in _STANDARD_PLACES] if is_standard else harbours,
    } | ({"custom": True} if is_custom else {})


def harbours_by_edge(harbours: Sequence[str] | Mapping[str, str]) -> dict[str, str]:
    """A position's harbours, in either of their forms, as a map from edges to kinds."""
    if isinstance(harbours, Mapping):
        return dict(harbours)
    return dict(zip(_STANDARD_PLACES, harbours, strict=False))


def island_in(hexes: Sequence[str]) -> Island:
    return island_without([_read_hex(text)[0] == _SEA for text in hexes])


def read_hexes(texts: object, is_custom: bool) -> tuple[list[int], list[int]]:
    hexes = vocabulary.read_list("hexes", texts, HEXES, HEXES)
    kinds, numbers = zip(*map(_read_hex, hexes), strict=True)
    if not is_custom:
        _check_supply("{} hexes", kinds, HEX_SUPPLY, _HEX_NAMES)
    if 7 in numbers:
        raise KatanError("no hex is numbered 7, since that roll moves the robber")
    if not is_custom:
        _check_supply("hexes numbered {}", [n for n in numbers if n], NUMBER_SUPPLY, range(13))
    if (producing := np.count_nonzero(numbers)) < islands.FEWEST_PRODUCING_HEXES:
        raise KatanError(
            f"a board needs at least two hexes that produce, so that the robber can move, "
            f"but this has {producing}"
        )
    if DESERT not in kinds:
        raise KatanError("a board needs a desert, where the robber starts")
    if not island_without([kind == _SEA for kind in kinds]).is_in_one_piece:
        raise KatanError("the land must be in one piece, but the sea cuts it apart")
    return list(kinds), list(numbers)


def read_harbours(given: Any, island: Island, is_custom: bool) -> list[int]:
    """The kind of harbour at each corner."""
    given = {} if given is None and is_custom else given
    if not isinstance(given, Mapping | list | tuple):
        raise WrongType(f"harbours must be a list or a mapping, not {brief(given)}")
    if len(given) > HARBOURS or (len(given) < HARBOURS and not is_custom):
        hint = f"; {_IF_MEANT}" * (len(given) < HARBOURS)
        wanted = "at most " * is_custom + str(HARBOURS)
        raise KatanError(f"harbours must have {wanted} entries, not {len(given)}{hint}")
    placed = harbours_by_edge(given)
    kinds = [lookup("harbour", name, HARBOUR_NAMES) for name in placed.values()]
    if not is_custom:
        _check_supply("{} harbours", kinds, HARBOUR_SUPPLY, HARBOUR_NAMES)
    at_corners = [NO_HARBOUR] * CORNERS
    for edge, kind in zip(map(vocabulary.read_edge, placed), kinds, strict=True):
        if edge not in island.coast:
            where = "inland" if edge in island.edges else "out at sea"
            raise KatanError(f"a harbour stands on the coast, but {EDGE_NAMES[edge]} is {where}")
        for corner in EDGE_CORNERS[edge].tolist():
            if at_corners[corner] != NO_HARBOUR:
                raise KatanError(f"two harbours share corner {corner}")
            at_corners[corner] = kind
    return at_corners


def _read_hex(text: object) -> tuple[int, int]:
    name, _, digits = tidy(text).partition(" ")
    kind = lookup("hex", _LANDS.get(name.removesuffix("s"), name), _HEX_NAMES)
    if kind >= DESERT:
        if digits:
            raise KatanError(f"the {name} has no number")
        return kind, 0
    return kind, vocabulary.read_number(f"the number of a {name} hex", digits, 2, 12)


def _check_supply(what: str, used: Sequence[int], supply: Array, names: Sequence[object]) -> None:
    box = supply.tolist()
    for kind, count in Counter(used).items():
        if count > (in_box := box.count(kind)):
            raise KatanError(
                f"the board has {count} {what.format(names[kind])}, but the game has {in_box}; "
                + _IF_MEANT
            )
