"""Stopping a language model that seldom gives a move, since its games would be the fallback's."""

import math
import os
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager

from katan_env.internal.games import Explained, Table

_FALLBACKS_A_MOVE = 4  # so it must give a move at one decision in five
_MOST_CREDIT = 300  # fallbacks; a good start does not excuse a model that then breaks down
_TRIALS: dict[tuple[int, int], "Trial"] = {}  # by process and agent


def trial_of(agent: object) -> "Trial":
    """It is no attribute, since users copy and pickle their agents, and a journal compares them."""
    if (key := (os.getpid(), id(agent))) not in _TRIALS:
        weakref.finalize(agent, _TRIALS.pop, key, None)
    return _TRIALS.setdefault(key, Trial())


class Trial:
    """Until a model has made one move, it is asked for no more decisions than it may fail."""

    def __init__(self) -> None:
        self._changed, self._under_way = threading.Condition(), 0
        self._start_again()

    def _start_again(self) -> None:
        self._moves = self._fallbacks = 0
        self._debt = 0  # the fallbacks that no move makes up for
        self._outage = 0  # decisions in a row that got nothing but errors
        self._last_failure = ""
        self._stopped_at, self._stopped_tables = math.inf, list[Table | None]()

    @contextmanager
    def deciding(self, limit: int, table: Table | None) -> Iterator[None]:
        def may_go_on() -> bool:
            return bool(self._moves) or not self._debt < limit <= self._debt + self._under_way

        with self._changed:
            # A person has chosen to ask again, or another contest has begun.
            if table in self._stopped_tables or (table and table.laid_at > self._stopped_at):
                self._start_again()
            self._changed.wait_for(may_go_on)
            self._check(limit, table)
            self._under_way += 1
        try:
            yield
        finally:
            with self._changed:
                self._under_way -= 1
                self._changed.notify_all()
        with self._changed:
            self._check(limit, table)

    def note_move(self) -> None:
        with self._changed:
            self._moves, self._outage = self._moves + 1, 0
            self._debt = max(self._debt - _FALLBACKS_A_MOVE, -_MOST_CREDIT)

    def note_fallback(self, failure: str, is_outage: bool, is_recalled: bool) -> None:
        """What a journal has is paid for, and must not stop the contest for a second time."""
        with self._changed:
            self._debt += not is_recalled or self._debt < 0
            self._outage = self._outage + 1 if is_outage and not is_recalled else 0
            self._fallbacks, self._last_failure = self._fallbacks + 1, failure

    def _check(self, limit: int, table: Table | None) -> None:
        if max(self._debt, self._outage) < limit:
            return
        self._stopped_at = min(self._stopped_at, time.perf_counter())
        self._stopped_tables.append(table)
        if not self._moves:
            which = f"its first {self._fallbacks} decisions"
        elif self._outage >= limit:
            which = f"{limit} decisions in a row"
        else:
            which = f"{self._fallbacks} of its {self._fallbacks + self._moves} decisions"
        raise Explained(
            f"it gave no legal move at {which}, and is asked no more (to play on with fallbacks, "
            f"set give_up_after=None). Its last reply {self._last_failure}"
        )
