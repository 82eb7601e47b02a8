"""The games that a run trains on. Each table draws one value of each of these settings."""

import functools
import hashlib
import re
import statistics
from collections.abc import Callable, Mapping, Sequence
from itertools import cycle, islice, product
from types import SimpleNamespace
from typing import Any

import numpy as np

from katan_env import Game
from katan_env.internal import games
from katan_env.internal.engine import SEATS
from katan_env.internal.games import OPTIONS, TABLES, checked_option, make_template, write_options
from katan_env.internal.text import as_text, table_from_text
from katan_env.support import KatanError, refused_as

from ..evaluation.starts import Positions, check_partners, start_from, table_size

UNLIMITED = "unlimited"
# In the order in which they are drawn, which decides the games that a seed gives.
DRAWN = tuple(dict.fromkeys(["players", "rules", "offers_per_turn", "board", *OPTIONS]))
_MOST_STARTS_KEPT = 2**15
_RANGE = re.compile(r"([0-9]{1,2})-([0-9]{1,2})")
_TRIES = 1000

Options = dict[str, Any]  # the keywords of a `Game`


class Default(tuple[Any, ...]):
    """The values of a setting that nobody gave. It equals the same values, given."""


def sizes_that_fit(sizes: Sequence[int], settings: Any) -> Sequence[int]:
    """Of table sizes that were not chosen for these boards and teams, those that suit them."""
    if all(settings.partners) and SEATS in sizes:
        return [SEATS]
    most = max(map(games.most_seats, settings.board))
    return [size for size in sizes if size <= most] or sizes


def _variants_of(settings: Any) -> list[Any]:
    """The settings of each variant and then of the other games, each with its `share`."""
    variants = [SimpleNamespace(**vars(settings) | each) for each in settings.variants]
    for variant, given in zip(variants, settings.variants, strict=True):
        variant.players = given.get("players") or sizes_that_fit(settings.players, variant)
    rest = 1 - sum(each.share for each in variants)
    return [*variants, SimpleNamespace(**vars(settings), share=rest)]


def _costs_and_decks(settings: Any) -> list[dict[str, str]]:
    pairs = product(dict.fromkeys(settings.costs), dict.fromkeys(settings.card_deck))
    return [dict(zip(TABLES, pair, strict=True)) for pair in pairs]


def _with_ranges(settings: Any) -> list[tuple[Any, dict[str, str]]]:
    """Each pair of costs and deck that has a range, after the variant that it is of."""
    pairs = ((it, each) for it in _variants_of(settings) for each in _costs_and_decks(it))
    return [(variant, tables) for variant, tables in pairs if ranges_in(tables)]


def check_games(settings: Any) -> None:
    *variants, others = _variants_of(settings)
    _check_draws(others)
    for number, variant in enumerate(variants, 1):
        with refused_as(KatanError, f"variant {number}: "):
            _check_draws(variant)
    if others.share < -1e-9:
        raise KatanError(f"the shares of the variants add up to {1 - others.share:g}, over 1")
    if settings.held_out and not _with_ranges(settings):
        raise KatanError('held_out needs a range in costs or card_deck, such as "5-20 knight"')
    if settings.positions and (variants or _with_ranges(settings)):
        raise KatanError(
            "positions state their own rules, so there can be no variants, "
            "and costs and card_deck can have no range"
        )


def _check_draws(settings: Any) -> None:
    """Whatever a table draws must make a game."""
    sizes, boards = settings.players, sorted(settings.board, key=games.most_seats)
    # Every size must fit some board and table, and every board and table some size.
    make_template({"players": max(sizes), "board": boards[-1], "partners": any(settings.partners)})
    make_template({"players": min(sizes), "board": boards[0], "partners": all(settings.partners)})
    hardest = {"points_to_win": max(settings.points_to_win)}
    for name in ("no_longest_road", "no_largest_army"):
        hardest[name] = any(getattr(settings, name))
    for each in _costs_and_decks(settings):
        draw_rules(hardest | each, 0, settings.held_out)


def game_options(settings: Any, pick: Callable[[Any], Any], sizes: Sequence[int] = ()) -> Options:
    """`pick` chooses among the values of a setting. `sizes` are those of any positions."""
    most = games.most_seats(board := pick(settings.board))
    values = {name: getattr(settings, name) for name in DRAWN if name != "board"}
    values["players"] = sizes or [size for size in settings.players if size <= most]
    drawn = {name: as_option(pick(each)) for name, each in values.items()}
    if drawn["partners"] and SEATS in values["players"]:
        drawn["players"] = SEATS
    drawn["partners"] &= drawn["players"] == SEATS
    return _switches(settings) | drawn | {"board": board}


def draw_tables(settings: Any, sizes: Sequence[int], shares: int, done: int) -> list[list[Options]]:
    """Each process's games after `done` rollouts, dealt out in order so that all are as busy."""
    random = np.random.default_rng([settings.seed, done])
    variants = _variants_of(settings)
    ranks = (np.arange(settings.games) + 0.5) / settings.games
    drawn = [
        game_options(variants[at], lambda values: values[int(random.integers(len(values)))], sizes)
        for at in np.searchsorted(np.cumsum([each.share for each in variants]), ranks)
    ]
    drawn.sort(key=lambda each: (str(each["offers_per_turn"]), each["players"], each["rules"]))
    return [drawn[share::shares] for share in range(shares)]


def commonest_options(settings: Any, sizes: Sequence[int] = ()) -> Options:
    """Of values that are as common as each other, the first."""
    sizes = [statistics.mode(sizes)] if sizes else sizes
    return game_options(settings, lambda values: max(values, key=values.count), sizes)


def held_out_options(settings: Any, count: int, seed: int) -> list[Options]:
    """Distinct ones, as far as there are so many."""
    random, found = np.random.default_rng(seed), dict[str, Options]()
    tables = [commonest_options(variant) | each for variant, each in _with_ranges(settings)]
    for options in islice(cycle(tables), 20 * count):
        drawn = draw_rules(options, int(random.integers(2**63)), settings.held_out, True)
        rules = {name: drawn[name] for name in TABLES}
        found[repr(rules)] = rules
        if len(found) == count:
            break
    return list(found.values())


def as_option(value: Any) -> Any:
    return None if value == UNLIMITED else value


def _switches(settings: Any) -> dict[str, bool]:
    return {name: on for name in games.SWITCHES if (on := getattr(settings, name)) is not None}


def check_positions(settings: Any, positions: Positions) -> None:
    """A position overrules a setting that was not given, and must agree with any other."""
    switches = _switches(settings)
    drawn = {name: getattr(settings, name) for name in DRAWN}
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

    def __init__(self, tables: Sequence[Options], positions: Positions, held_out: float) -> None:
        self._tables, self._positions, self._held_out = tables, positions, held_out
        # By table, whether its next game is more than its last with a new seed.
        self.varies = np.array([bool(positions or ranges_in(each)) for each in tables])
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


def checked_table(name: str, given: Any) -> str:
    """Costs or a deck as text, in which a count may be a range, such as `1-3` or [1, 3]."""
    table = table_from_text(name, given) if isinstance(given, str) else given
    table = _pairs_as_text(table) if isinstance(table, Mapping) else table
    if not (isinstance(table, Mapping) and _RANGE.search(repr(table))):
        checked_option(name, table)
    text = as_text(table_from_text(name, as_text(table or {})))
    for found in (found for found in _RANGE.finditer(text) if int(found[1]) > int(found[2])):
        raise KatanError(f"a range in {name} goes from low to high, not {found[0]}")
    return text


def _pairs_as_text(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _pairs_as_text(each) for key, each in value.items()}
    is_pair = isinstance(value, list | tuple) and len(value) == 2
    return "-".join(map(str, value)) if is_pair else value


def ranges_in(options: Mapping[str, Any]) -> list[str]:
    return [name for name in TABLES if _RANGE.search(options.get(name, ""))]


def draw_rules(options: Options, seed: int, held_out: float, for_testing: bool = False) -> Options:
    """A game's options with every range drawn, again and again until they make a game.

    Which rules are kept out follows from the rules alone, so all seeds keep out the same ones.
    """
    random, drawn, reason = np.random.default_rng(seed), dict(options), ""

    def draw(found: re.Match[str]) -> str:
        return str(random.integers(int(found[1]), int(found[2]) + 1))

    for _ in range(_TRIES if (names := ranges_in(options)) else 1):
        drawn |= {name: _RANGE.sub(draw, options[name]) for name in names}
        try:
            found = write_options(make_template(drawn)[0])
        except KatanError as error:
            if not names:
                raise
            reason = reason or f": {error}"
            continue
        tables = {name: found[name] for name in TABLES if name in found}
        rank = int.from_bytes(hashlib.sha256(repr(tables).encode()).digest()[:4]) / 2**32
        if bool(names and tables and rank < held_out) == for_testing:
            return drawn | {name: tables.get(name, {}) for name in names}
        reason = f" that {'is' if for_testing else 'is not'} kept out by held_out={held_out}"
    raise KatanError(f"the ranges in {' and '.join(names)} give no game{reason}")
