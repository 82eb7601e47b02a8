"""Waiting for slow players: several at once, and not for ever."""

import queue
import threading
import time
from collections.abc import Callable, Coroutine, Sequence
from itertools import islice
from typing import Any, TypeVar

Answer = TypeVar("Answer")

_loop: Any = None
_loop_lock = threading.Lock()


class Overdue(Exception):
    def __init__(self, index: int) -> None:
        super().__init__(index)
        self.index = index


def side_by_side(
    calls: Sequence[Callable[[], Answer]], at_once: int = 1, seconds: float | None = None
) -> list[Answer]:
    """Each call's result. Raises what the first to fail raised, or `Overdue` for a slow one.

    The threads are daemons, unlike an executor's, so a call that hangs cannot keep Python alive.
    """
    if seconds is None and min(at_once, len(calls)) == 1:
        return [call() for call in calls]
    finished: queue.SimpleQueue[tuple[int, Any, BaseException | None]] = queue.SimpleQueue()

    def run(index: int) -> None:
        try:
            finished.put((index, calls[index](), None))
        except BaseException as error:
            finished.put((index, None, error))

    answers: list[Any] = [None] * len(calls)
    started_at: dict[int, float] = {}
    unstarted = iter(range(len(calls)))
    for _ in calls:
        for index in islice(unstarted, at_once - len(started_at)):
            started_at[index] = time.monotonic()
            threading.Thread(target=run, args=(index,), daemon=True).start()
        oldest = next(iter(started_at))
        left = None if seconds is None else max(started_at[oldest] + seconds - time.monotonic(), 0)
        try:
            index, answers[index], error = finished.get(timeout=left)
        except queue.Empty:
            raise Overdue(oldest) from None
        if error is not None:
            raise error
        del started_at[index]
    return answers


def awaited(coroutine: Coroutine[Any, Any, Answer]) -> Answer:
    """Run it on the one event loop that we keep, to which a client's connections stay bound."""
    import asyncio  # slow to import, and seldom needed

    async def outcome() -> tuple[Any, SystemExit | None]:
        try:
            return await coroutine, None
        except SystemExit as exit_:  # it would end the loop, and leave every caller waiting
            return None, exit_

    global _loop
    with _loop_lock:
        if _loop is None:
            _loop = asyncio.new_event_loop()
            threading.Thread(target=_loop.run_forever, daemon=True).start()
    answer, exit_ = asyncio.run_coroutine_threadsafe(outcome(), _loop).result()
    if exit_ is not None:
        raise exit_
    return answer
