"""Records as one table of what happened. docs/events.md describes the columns."""

from collections.abc import Iterable
from itertools import count

import numpy as np

from ..encoding.events import IS_DRAFT, Event
from ..engine.components import NOBODY
from ..game import Game
from ..rewards import seats_that_won
from ..support import Array
from ..text.vocabulary import PHASE_NAMES, RESOURCE_NAMES
from .record import Record, played_out

# As objects, a row's text takes the room of a pointer, however long it is.
_KINDS, _CARDS, _PHASES = (
    np.array(each, object) for each in ((*Event.KINDS, "says"), Event.CARDS, PHASE_NAMES)
)
_IS_ONLY_SAID = np.isin(_KINDS, ("offer", "counter", "accept", "decline"))


def events(records: Iterable[Record]) -> dict[str, Array]:
    """A row for each move and each remark, as columns for `pandas.DataFrame` or `pyarrow.table`.

    All cards are shown, and seats have the records' own numbers. Copies of a game are all kept.
    """
    empty = table_of(Record.of(Game(seed=0)), 0)
    columns = zip(*map(dict.values, [empty, *map(table_of, records, count())]), strict=True)
    return dict(zip(empty, map(np.concatenate, columns), strict=True))


def table_of(record: Record, game: int) -> dict[str, Array]:
    _, end, names = played_out(record)
    log, stands, talk = end.told, end.stands, record._talk()
    remarks = np.zeros((len(talk), Event.SIZE), np.int8)
    remarks[:, [Event.KIND, Event.PLACE, Event.TARGET]] = len(Event.KINDS), NOBODY, NOBODY
    remarks[:, Event.SEAT] = [remark.seat for remark in talk]
    made = np.flatnonzero(~IS_DRAFT[log[:, Event.KIND]])
    moves = np.array([remark.move for remark in talk] + made.tolist(), np.int32)
    order = moves.argsort(kind="stable")
    moves, rows = moves[order], np.concatenate([remarks, log[made]])[order].T.astype(np.int32)
    kinds, seats, targets = rows[Event.KIND], rows[Event.SEAT], rows[Event.TARGET]
    points, is_said, each = stands["points"][moves], _IS_ONLY_SAID[kinds], np.arange(len(moves))
    second, best = np.sort(points)[:, -2:].T
    agents = np.array([*names, ""], object)
    gave, got = rows[Event.GAVE.span], rows[Event.GOT.span]
    cards = {"gave": gave * ~is_said, "got": got * ~is_said}
    cards |= {"offered": gave * is_said, "asked": got * is_said}
    return {
        "game": np.full(len(moves), game, np.int32),
        "move": moves,
        "turn": stands["turn"][moves],
        "phase": _PHASES[stands["phase"][moves]],
        "seat": seats,
        "agent": agents[seats],
        "kind": _KINDS[kinds],
        "target": targets,
        "target_agent": agents[targets],
        "place": rows[Event.PLACE],
        "dice": rows[Event.DICE],
        "card": _CARDS[rows[Event.CARD]],
        **{
            f"{side}_{resource}": counts
            for side, bundles in cards.items()
            for resource, counts in zip(RESOURCE_NAMES, bundles, strict=True)
        },
        "points": points[each, seats],
        "target_points": np.where(targets == NOBODY, NOBODY, points[each, targets]),
        "leader": np.where(best > second, points.argmax(axis=1), NOBODY).astype(np.int32),
        "lead": best - second,
        "won": seats_that_won(end.states)[0, seats],
        "fallback": np.isin(moves, record.fallbacks) & (order >= len(talk)),
        "text": np.array([remark.text for remark in talk] + [""] * len(made), object)[order],
    }
