"""The games that a run trains on. Each table draws one value of each of these settings."""

import functools
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import make_dataclass, replace
from itertools import cycle, islice, product
from typing import Any

import numpy as np

from katan_env import Game
from katan_env.errors import KatanError
from katan_env.internal import games
from katan_env.internal.engine import SEATS
from katan_env.internal.games import OPTIONS, checked_option, make_template, option_from_text
from katan_env.internal.text import SHUFFLED, read_mapping
from katan_env.support import checks

from ..evaluation.starts import Positions, check_partners, start_from, table_size
from ..networks.architecture import plain_arguments
from . import checked_settings
from .boards import read_board
from .checked_settings import CheckedSettings, Default, as_whole, one_of, setting, several, text
from .rule_ranges import checked_table, draw_rules, ranges_in

_UNLIMITED = "unlimited"
_USUAL_MIXES: dict[str, tuple[Any, ...]] = {
    "players": (4, 4, 4, 4, 4, 4, 4, 4, 3, 2),
    "rules": ("katan", "official"),
    "offers_per_turn": (0, 0, 0, 1, 3),
    "board": (SHUFFLED,),
}
# In the order in which they are drawn, which decides the games that a seed gives.
_DRAWN = {
    **_USUAL_MIXES,
    **{name: (option.default,) for name, option in OPTIONS.items() if name not in _USUAL_MIXES},
}
_MOST_STARTS_KEPT = 2**15


def _value(name: str, given: Any) -> int | str:
    if name in games.TABLES:
        return checked_table(name, given)
    is_text = isinstance(given, str)
    number = option_from_text(name, given) if is_text else checked_option(name, as_whole(given))
    return _UNLIMITED if number is None else number


def _mix(name: str, check: Callable[[str, Any], Any], meaning: str) -> tuple[str, Any, Any]:
    return name, tuple[Any, ...], setting(Default(_DRAWN[name]), several(check, least=1), meaning)


def _variant(name: str, given: Any) -> dict[str, Any]:
    given = read_mapping(name, plain_arguments(name, given), ("share", *_DRAWN, *games.SWITCHES))
    share = checks.number(f"the share of each of the {name}", given.pop("share", None), 0, 1)
    checked = GameSettings(**given)
    return {"share": share} | {key: getattr(checked, key) for key in given}


_VARIANTS = "Tables of these settings, each of which overrules them in its `share` of the games."
_SWITCH = "Overrules this switch of the presets."
_HELD_OUT = "Share of the rules drawn from ranges that it never meets."
_FIELDS = [
    _mix("rules", one_of(games.PRESETS), "Presets."),
    *(_mix(name, _value, option.meaning) for name, option in OPTIONS.items()),
    _mix("board", lambda _, given: read_board(given), "Boards: shuffled, small, or files."),
    *((name, bool | None, setting(None, checks.flag, _SWITCH)) for name in games.SWITCHES),
    ("variants", tuple[Any, ...], setting((), several(_variant), _VARIANTS)),
    ("held_out", float, setting(0.0, checked_settings.real(0, 0.9), _HELD_OUT)),
    ("positions", str, setting("", text, "A folder of positions from which games start.")),
]
GameSettings: Any = make_dataclass(
    "GameSettings", _FIELDS, bases=(CheckedSettings,), frozen=True, kw_only=True
)


def sizes_that_fit(settings: Any) -> Any:
    """`players`, less any of the default sizes that no board seats. Any other misfit is refused."""
    sizes, boards = settings.players, sorted(settings.board, key=games.most_seats)
    if isinstance(sizes, Default):
        sizes = Default(size for size in _DRAWN["players"] if size <= games.most_seats(boards[-1]))
        sizes = Default([SEATS]) if all(settings.partners) else sizes
    # Every size must fit some board and table, and every board and table some size.
    make_template({"players": max(sizes), "board": boards[-1], "partners": any(settings.partners)})
    make_template({"players": min(sizes), "board": boards[0], "partners": all(settings.partners)})
    return sizes


def _costs_and_decks(settings: Any) -> list[dict[str, str]]:
    pairs = product(dict.fromkeys(settings.costs), dict.fromkeys(settings.card_deck))
    return [dict(zip(games.TABLES, pair, strict=True)) for pair in pairs]


def _variants_of(settings: Any) -> tuple[list[Any], list[float]]:
    """The settings of each variant and then of the other games, and their shares."""
    changes = [{"variants": (), "held_out": 0.0, **each} for each in settings.variants]
    if sum(shares := [each.pop("share") for each in changes]) > 1 + 1e-9:
        raise KatanError(f"the shares of the variants add up to {sum(shares):g}, which is over 1")
    if changes and settings.positions:
        raise KatanError("positions state their own rules, so there can be no variants")
    return [*(replace(settings, **each) for each in changes), settings], [*shares, 1 - sum(shares)]


def check_rules(settings: Any) -> None:
    """Whatever a table draws must make a game."""
    _variants_of(settings)
    hardest = {"points_to_win": max(settings.points_to_win)}
    for name in ("no_longest_road", "no_largest_army"):
        hardest[name] = any(getattr(settings, name))
    tables = _costs_and_decks(settings)
    for each in tables:
        draw_rules(hardest | each, 0, settings.held_out)
    has_ranges = any(map(ranges_in, tables))
    if settings.held_out and not has_ranges:
        raise KatanError('held_out needs a range in costs or card_deck, such as "5-20 knight"')
    if settings.positions and has_ranges:
        raise KatanError(
            "positions state their own rules, so costs and card_deck can have no range"
        )


def game_options(
    settings: Any, pick: Callable[[Sequence[Any]], Any], sizes: Sequence[int] = ()
) -> dict[str, Any]:
    """The keywords of a `Game`, with `pick` to choose among the values of a setting.

    `sizes` are those of the positions, if there are any.
    """
    most = games.most_seats(board := pick(settings.board))
    values = {name: getattr(settings, name) for name in _DRAWN if name != "board"}
    values["players"] = sizes or [size for size in settings.players if size <= most]
    drawn = {name: as_option(pick(each)) for name, each in values.items()}
    if drawn["partners"] and SEATS in values["players"]:
        drawn["players"] = SEATS
    drawn["partners"] &= drawn["players"] == SEATS
    return _switches(settings) | drawn | {"board": board}


def draw_tables(
    settings: Any, sizes: Sequence[int], shares: int, rollouts_done: int
) -> list[list[dict[str, Any]]]:
    """Each process's games. They are dealt out in order, so that all have as much to do."""
    random = np.random.default_rng([settings.seed, rollouts_done])
    variants, weights = _variants_of(settings)
    ranks = (np.arange(settings.games) + 0.5) / settings.games
    drawn = [
        game_options(variants[at], lambda values: values[int(random.integers(len(values)))], sizes)
        for at in np.searchsorted(np.cumsum(weights), ranks)
    ]
    drawn.sort(key=lambda each: (str(each["offers_per_turn"]), each["players"], each["rules"]))
    return [drawn[share::shares] for share in range(shares)]


def commonest_options(settings: Any, sizes: Sequence[int] = ()) -> dict[str, Any]:
    """Of values that are as common as each other, the first."""
    sizes = [statistics.mode(sizes)] if sizes else sizes
    return game_options(settings, lambda values: max(values, key=values.count), sizes)


def held_out_options(settings: Any, count: int, seed: int) -> list[dict[str, Any]]:
    """Distinct ones, as far as there are so many."""
    random, found = np.random.default_rng(seed), dict[str, dict[str, Any]]()
    usual = commonest_options(settings)
    tables = [usual | each for each in _costs_and_decks(settings) if ranges_in(each)]
    for options in islice(cycle(tables), 20 * count):
        drawn = draw_rules(options, int(random.integers(2**63)), settings.held_out, True)
        rules = {name: drawn[name] for name in games.TABLES}
        found[repr(rules)] = rules
        if len(found) == count:
            break
    return list(found.values())


def as_option(value: Any) -> Any:
    return None if value == _UNLIMITED else value


def _switches(settings: Any) -> dict[str, bool]:
    return {name: on for name in games.SWITCHES if (on := getattr(settings, name)) is not None}


def check_positions(settings: Any, positions: Positions) -> None:
    """A position overrules a setting that was not given, and must agree with any other."""
    switches = _switches(settings)
    drawn = {name: getattr(settings, name) for name in _DRAWN}
    given = {name: values for name, values in drawn.items() if not isinstance(values, Default)}
    defaults = {name: as_option(values[0]) for name, values in drawn.items()}
    starts = [start_from(positions, file, switches, defaults) for file in positions]
    check_partners(starts)
    for file in positions:
        for name, values in given.items():
            for index, value in enumerate(values, 1):
                try:
                    start_from(positions, file, switches | {name: as_option(value)}, defaults)
                    break
                except KatanError:
                    if index == len(values):
                        raise


class Dealer:
    """The new games of some tables, each of which has its own options."""

    def __init__(
        self, tables: Sequence[Mapping[str, Any]], positions: Positions, held_out: float
    ) -> None:
        self._tables, self._positions, self._held_out = tables, positions, held_out
        self.varies = np.array([bool(positions or ranges_in(each)) for each in tables])
        """By table, whether its next game is more than its last with a new seed."""
        self._files: dict[int, list[str]] = {}  # by the number of players
        for file, position in positions.items():
            self._files.setdefault(table_size(position), []).append(file)
        kinds: dict[str, int] = {}
        self._first_alike = [kinds.setdefault(repr(each), at) for at, each in enumerate(tables)]
        self._start = functools.lru_cache(_MOST_STARTS_KEPT)(self._read)

    def _read(self, file: str, table: int) -> Game:
        return start_from(self._positions, file, {}, self._tables[table])

    def deal(self, table: int, seed: int) -> Game:
        """The seed also picks among the positions that have the table's number of players."""
        options = self._tables[table]
        if not self._positions:
            options = draw_rules(options, seed, self._held_out) if self.varies[table] else options
            return Game(seed=seed, **options)
        files = self._files[options["players"]]
        return self._start(files[seed % len(files)], self._first_alike[table]).copy(seed)
