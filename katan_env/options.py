"""What is agreed before a game: the rules, the table size and the board.

`Rules` and `OPTIONS` declare the options, and flags, settings and files take their lists from here.
A new option is a house rule, and is declared in engine/house.py.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np

from .encoding.schema import MOST_POINTS
from .engine.components import CITY_SUPPLY, SEATS, SETTLEMENT_SUPPLY, Card
from .engine.house import HOUSE_RULES, House
from .engine.island import island_of
from .engine.rules.awards import SMALLEST_LARGEST_ARMY
from .engine.start import deal_all
from .engine.state import STATE, UNLIMITED_OFFERS, State
from .support import Array, KatanError, WrongType, checks
from .text.boards import most_players, read_board
from .text.house_rules import BOX, deck_in, house_options, read_costs, read_deck, table_from_text
from .text.vocabulary import read_mapping, tidy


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


class Option(NamedTuple):
    """A whole number, where a default of None is no limit; a switch; or a table of counts."""

    default: Any
    low: int
    high: int
    meaning: str


def _house_option(rule: House) -> Option:
    if rule.width > 1 or rule.high == 1:
        return Option(BOX if rule.width > 1 else False, 0, rule.high, rule.about.meaning)
    hint = f"The usual value is {rule.about.usual}, and 0 is off."
    return Option(0, 0, rule.high, f"{rule.about.meaning} {hint}")


OPTIONS = {
    "players": Option(SEATS, 2, SEATS, "Seats at the table."),
    "points_to_win": Option(10, 3, MOST_POINTS, "Points that win a game."),
    "hand_limit": Option(7, 0, 95, "Cards that are safe on a seven."),
    "offers_per_turn": Option(None, 0, 100, "Offers in a turn; 0 turns player trade off."),
    **{name: _house_option(column) for name, column in HOUSE_RULES.items()},
}
TABLES = {"costs": read_costs, "card_deck": read_deck}
OPTION_NAMES = ("rules", *OPTIONS, "board")
POSITION_OPTIONS = tuple(name for name in OPTION_NAMES if name not in ("players", "board"))
ENVIRONMENT_OFFERS = 3
POINTS_FROM_BUILDINGS = SETTLEMENT_SUPPLY + 2 * CITY_SUPPLY
_WORDS = {
    "unlimited": None,
    **dict.fromkeys(("true", "on", "yes"), True),
    **dict.fromkeys(("false", "off", "no"), False),
}


def checked_option(name: str, value: Any) -> Any:
    """A table may also be text, and becomes the house's columns for it."""
    option = OPTIONS[name]
    if name in TABLES:
        table = table_from_text(name, value) if isinstance(value, str) else value
        return TABLES[name]({} if table is None else table)
    if value is None and option.default is None:
        return None
    if option.default is False:
        is_bit = isinstance(value, int | np.integer) and value in (0, 1)
        return bool(value) if is_bit else checks.flag(name, value)
    if name in HOUSE_RULES and isinstance(value, bool | np.bool_):
        if value:
            raise WrongType(f"{name} must be an integer, not just switched on. {option.meaning}")
        return 0
    return checks.integer(name, value, option.low, option.high)


def option_from_text(name: str, text: str) -> Any:
    """The checked value of what is typed after a flag or in a record's header."""
    if name in TABLES:
        checked_option(name, table := table_from_text(name, text))
        return table
    word = tidy(text)
    is_digits = word.isascii() and word.isdigit() and len(word) < 9
    return checked_option(name, int(word) if is_digits else _WORDS.get(word, text))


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
    for name, option in OPTIONS.items():
        if name in HOUSE_RULES and name in options:
            state["house"][HOUSE_RULES[name].span] = checked_option(name, options[name])
        elif name not in HOUSE_RULES:
            value = checked_option(name, options.get(name, option.default))
            state["options"][name] = UNLIMITED_OFFERS if value is None else value
    _check_together(state)
    for name in SWITCHES:
        state["options"][name] = getattr(rules, name)
    if options.get("board") is not None:
        read_board(options["board"], state)
    return template


def _check_together(state: State) -> None:
    house, (players, wanted, *_) = state["house"], state["options"].item()
    if house[House.PARTNERS] and players != SEATS:
        raise KatanError(f"partners needs {SEATS} players, not {players}")
    deck = deck_in(house)
    has_army = deck[Card.KNIGHT] >= SMALLEST_LARGEST_ARMY and not house[House.NO_LARGEST_ARMY]
    sources = {
        "buildings": POINTS_FROM_BUILDINGS,
        "the longest road": 0 if house[House.NO_LONGEST_ROAD] else 2,
        "the largest army": 2 if has_army else 0,
        "victory point cards": int(deck[Card.VICTORY_POINT]),
    }
    if wanted > (most := sum(sources.values())):
        raise KatanError(
            f"points_to_win must be from 3 to {most}, not {wanted}, since these rules give at most "
            + ", ".join(f"{points} for {source}" for source, points in sources.items())
        )


def deal_games(template: Array, seeds: Any) -> Array:
    """A new game with the template's options for each seed."""
    states = np.zeros(len(seeds), STATE)
    deal_all(states, template, np.asarray(seeds, np.int64))
    return states


def most_seats(board: object) -> int:
    return most_players(island_of(make_template({"players": 2, "board": board})[0]))


def rules_of(state: State) -> Rules:
    return Rules(**{name: bool(state["options"][name]) for name in SWITCHES})


def write_options(state: State) -> dict[str, Any]:
    """The options as a position states them: not the table size, nor a house rule that is off."""
    rules = rules_of(state)
    preset = next((name for name in PRESETS if PRESETS[name] == rules), None)
    written: dict[str, Any] = {"rules": preset or asdict(rules)}
    for name in (name for name in POSITION_OPTIONS[1:] if name not in HOUSE_RULES):
        value = int(state["options"][name])
        written[name] = None if value == UNLIMITED_OFFERS else value
    return written | house_options(state["house"])
