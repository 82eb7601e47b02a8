"""What is agreed before a game: the rules, the table size and the board."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

import numpy as np

from .engine.coast import COAST_EDGES, harbour_edges
from .engine.components import DESERT, HARBOUR_SUPPLY, HEX_SUPPLY, NO_HARBOUR, NUMBER_SUPPLY, SEATS
from .engine.state import STATE, UNLIMITED_OFFERS, State
from .engine.topology import CORNERS, EDGE_CORNERS, HARBOUR_CORNERS, HARBOURS, HEXES
from .errors import KatanError, WrongType
from .support import checks
from .support.arrays import Array
from .text.mappings import read_list, read_mapping
from .text.vocabulary import (
    EDGE_NAMES,
    HARBOUR_NAMES,
    RULEBOOK_TERRAIN,
    TERRAIN_NAMES,
    lookup,
    read_edge,
    read_number,
    tidy,
)


@dataclass(frozen=True, kw_only=True)
class Rules:
    """The switches in which rulebooks differ. The defaults are the `katan` preset."""

    setup_by_roll: bool = True
    """Place in order of the opening roll, not clockwise from the highest roller."""
    both_settlements_pay: bool = True
    """Both starting settlements pay cards, not only the second."""
    progress_before_roll: bool = False
    """Progress cards, like the knight, may be played before the roll."""
    robber_on_desert: bool = False
    """The robber may move to the desert."""
    win_out_of_turn: bool = True
    """Whoever has the points wins at once, not only in their own turn."""

    def __post_init__(self) -> None:
        for switch in fields(self):
            checks.flag(switch.name, getattr(self, switch.name))


SWITCHES = tuple(switch.name for switch in fields(Rules))
PRESETS = {
    "katan": Rules(),
    "official": Rules(**{name: not value for name, value in asdict(Rules()).items()}),
}
MOST_POINTS = 22  # all buildings, both awards and every victory point card
MOST_OFFERS = 100
OPTION_NAMES = ("players", "rules", "points_to_win", "hand_limit", "offers_per_turn", "board")
ENVIRONMENT_OFFERS = 3
_STANDARD_PLACES = tuple(f"{near}-{far}" for near, far in HARBOUR_CORNERS)


def read_rules(rules: object) -> Rules:
    if isinstance(rules, Rules):
        return rules
    if isinstance(rules, Mapping):
        return Rules(**read_mapping("rules", rules, SWITCHES))
    if not isinstance(rules, str):
        raise WrongType(f"rules must be a preset's name or Rules, not {checks.brief(rules)}")
    return PRESETS[checks.one_of("rules", tidy(rules), PRESETS)]


def make_template(options: Mapping[str, Any]) -> Array:
    """A one-game array that holds only the options, and the board if one is given."""
    for name in options:
        if name not in OPTION_NAMES + SWITCHES:
            raise WrongType(checks.unknown("option", name, OPTION_NAMES + SWITCHES))
    switches = {name: options[name] for name in SWITCHES if name in options}
    rules = replace(read_rules(options.get("rules", "katan")), **switches)
    offers = options.get("offers_per_turn")
    template = np.zeros(1, STATE)
    template["options"] = (
        checks.integer("players", options.get("players", SEATS), 2, SEATS),
        checks.integer("points_to_win", options.get("points_to_win", 10), 3, MOST_POINTS),
        checks.integer("hand_limit", options.get("hand_limit", 7), 0, 95),
        UNLIMITED_OFFERS
        if offers is None
        else checks.integer("offers_per_turn", offers, 0, MOST_OFFERS),
        *(getattr(rules, name) for name in SWITCHES),
    )
    if options.get("board") is not None:
        _read_board(options["board"], template[0]["board"])
    return template


def rules_of(state: State) -> Rules:
    return Rules(**{name: bool(state["options"][name]) for name in SWITCHES})


def write_options(state: State) -> dict[str, Any]:
    """The options as a position states them: without the table size, which is its players."""
    options, rules = state["options"], rules_of(state)
    offers = int(options["offers_per_turn"])
    return {
        "rules": next((name for name in PRESETS if PRESETS[name] == rules), asdict(rules)),
        "points_to_win": int(options["points_to_win"]),
        "hand_limit": int(options["hand_limit"]),
        "offers_per_turn": None if offers == UNLIMITED_OFFERS else offers,
    }


def write_board(state: State) -> dict[str, Any]:
    """Harbours are a list if they stand on the standard places, and otherwise a map of edges."""
    board = state["board"]
    hexes = zip(board["terrain"].tolist(), board["numbers"].tolist(), strict=True)
    harbours = {
        EDGE_NAMES[edge]: HARBOUR_NAMES[kind]
        for edge, kind in harbour_edges(board["harbours"].tolist()).items()
    }
    is_standard = harbours.keys() == set(_STANDARD_PLACES)
    return {
        "hexes": [TERRAIN_NAMES[kind] + (f" {number}" if number else "") for kind, number in hexes],
        "harbours": [harbours[edge] for edge in _STANDARD_PLACES] if is_standard else harbours,
    }


def harbours_by_edge(harbours: Sequence[str] | Mapping[str, str]) -> dict[str, str]:
    """A position's harbours, in either of their forms, as a map from edges to kinds."""
    if isinstance(harbours, Mapping):
        return dict(harbours)
    return dict(zip(_STANDARD_PLACES, harbours, strict=True))


def read_hexes(texts: object) -> tuple[list[int], list[int]]:
    terrain, numbers = zip(*map(_read_hex, read_list("hexes", texts, HEXES, HEXES)), strict=True)
    _check_supply("{} hexes", terrain, HEX_SUPPLY, TERRAIN_NAMES)
    _check_supply("hexes numbered {}", [n for n in numbers if n], NUMBER_SUPPLY, range(13))
    return list(terrain), list(numbers)


def read_harbours(given: Any) -> list[int]:
    """The kind of harbour at each corner."""
    if not isinstance(given, Mapping):
        given = harbours_by_edge(read_list("harbours", given, HARBOURS, HARBOURS))
    if len(given) != HARBOURS:
        raise KatanError(f"harbours must have {HARBOURS} entries, not {len(given)}")
    kinds = [lookup("harbour", name, HARBOUR_NAMES) for name in given.values()]
    _check_supply("{} harbours", kinds, HARBOUR_SUPPLY, HARBOUR_NAMES)
    at_corners = [NO_HARBOUR] * CORNERS
    for edge, kind in zip(map(read_edge, given), kinds, strict=True):
        if edge not in COAST_EDGES:
            raise KatanError(f"a harbour stands on the coast, but {EDGE_NAMES[edge]} is inland")
        for corner in EDGE_CORNERS[edge].tolist():
            if at_corners[corner] != NO_HARBOUR:
                raise KatanError(f"two harbours share corner {corner}")
            at_corners[corner] = kind
    return at_corners


def _read_board(given: object, board: State) -> None:
    parts = read_mapping("the board", given, ("hexes", "harbours"))
    board["terrain"], board["numbers"] = read_hexes(parts.get("hexes"))
    board["harbours"] = read_harbours(parts.get("harbours"))
    board["is_given"] = True


def _read_hex(text: object) -> tuple[int, int]:
    name, _, number = tidy(text).partition(" ")
    terrain = lookup("hex", RULEBOOK_TERRAIN.get(name, name), TERRAIN_NAMES)
    if terrain != DESERT:
        return terrain, read_number(f"the number of a {name} hex", number, 2, 12)
    if number:
        raise KatanError("the desert has no number")
    return terrain, 0


def _check_supply(what: str, used: Sequence[int], supply: Array, names: Sequence[object]) -> None:
    box = supply.tolist()
    for kind, count in Counter(used).items():
        if count > (in_box := box.count(kind)):
            raise KatanError(
                f"the board has {count} {what.format(names[kind])}, but the game has {in_box}"
            )
