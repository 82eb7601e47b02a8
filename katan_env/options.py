"""What is agreed before a game: the rules, the table size and the board.

`Rules` and `NUMBERS` declare the options, and flags, settings and files take their lists from here.
A new option is a house rule, and is declared in engine/house.py.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np

from .engine.calls import deal_all
from .engine.coast import island_of
from .engine.components import SEATS
from .engine.house import HOUSE_RULES, House
from .engine.state import STATE, UNLIMITED_OFFERS, State
from .errors import WrongType
from .support import checks
from .support.arrays import Array
from .text.boards import most_players, read_board
from .text.mappings import read_mapping
from .text.vocabulary import tidy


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
    "official": Rules(
        setup_by_roll=False,
        both_settlements_pay=False,
        progress_before_roll=True,
        robber_on_desert=True,
        win_out_of_turn=False,
    ),
}


class Number(NamedTuple):
    """An option that is a whole number. A default of None means that there is no limit."""

    default: int | None
    low: int
    high: int
    meaning: str


def _hint(rule: House) -> str:
    return f"The usual value is {rule.about.usual}, and 0 is off."


MOST_POINTS = 22  # all buildings, both awards and every victory point card
NUMBERS = {
    "players": Number(SEATS, 2, SEATS, "Seats at the table."),
    "points_to_win": Number(10, 3, MOST_POINTS, "Points that win a game."),
    "hand_limit": Number(7, 0, 95, "Cards that are safe on a seven."),
    "offers_per_turn": Number(None, 0, 100, "Offers in a turn; 0 turns player trade off."),
    **{
        name: Number(0, 0, column.high, f"{column.about.meaning} {_hint(column)}")
        for name, column in HOUSE_RULES.items()
    },
}
OPTION_NAMES = ("rules", *NUMBERS, "board")
POSITION_OPTIONS = tuple(name for name in OPTION_NAMES if name not in ("players", "board"))
ENVIRONMENT_OFFERS = 3
_WORDS = {
    "unlimited": None,
    **dict.fromkeys(("true", "on", "yes"), True),
    **dict.fromkeys(("false", "off", "no"), False),
}


def checked_number(name: str, value: Any) -> int | None:
    number = NUMBERS[name]
    if value is None and number.default is None:
        return None
    if name in HOUSE_RULES and isinstance(value, bool | np.bool_):
        if value and number.high > 1:
            raise WrongType(f"{name} must be an integer, not just switched on. {number.meaning}")
        return int(value)
    return checks.integer(name, value, number.low, number.high)


def number_from_text(name: str, text: str) -> int | None:
    """As `checked_number`, for what is typed after a flag or in a record's header."""
    word = tidy(text)
    is_digits = word.isascii() and word.isdigit() and len(word) < 9
    return checked_number(name, int(word) if is_digits else _WORDS.get(word, text))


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
    template = np.zeros(1, STATE)
    state = template[0]
    for name, number in NUMBERS.items():
        value = checked_number(name, options.get(name, number.default))
        row, place = _place_of(state, name)
        row[place] = UNLIMITED_OFFERS if value is None else value
    for name in SWITCHES:
        state["options"][name] = getattr(rules, name)
    if options.get("board") is not None:
        read_board(options["board"], state)
    return template


def deal_games(template: Array, seeds: Any) -> Array:
    """A new game with the template's options for each seed."""
    states = np.zeros(len(seeds), STATE)
    deal_all(states, template, np.asarray(seeds, np.int64))
    return states


def most_seats(board: object) -> int:
    return most_players(island_of(make_template({"players": 2, "board": board})[0]))


def _place_of(state: State, name: str) -> tuple[Any, Any]:
    return (state["house"], HOUSE_RULES[name]) if name in HOUSE_RULES else (state["options"], name)


def rules_of(state: State) -> Rules:
    return Rules(**{name: bool(state["options"][name]) for name in SWITCHES})


def write_options(state: State) -> dict[str, Any]:
    """The options as a position states them: not the table size, nor a house rule that is off."""
    rules = rules_of(state)
    written: dict[str, Any] = {
        "rules": next((name for name in PRESETS if PRESETS[name] == rules), None) or asdict(rules)
    }
    for name in POSITION_OPTIONS[1:]:
        row, place = _place_of(state, name)
        if (value := int(row[place])) or name not in HOUSE_RULES:
            written[name] = None if value == UNLIMITED_OFFERS else value
    return written
