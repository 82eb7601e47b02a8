"""Waiting for slow players: several at once, and not for ever."""

import contextvars
import json
import math
import os
import queue
import threading
import time
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeVar

from ..errors import KatanError

Answer = TypeVar("Answer")

SECONDS_BETWEEN_LOOKS = 0.5  # On Windows, Ctrl-C cannot end a wait, so none may be long.
_NOTICE_BYTES = 4096
_notices: BinaryIO | None = None
_loop: Any = None
_loop_lock = threading.Lock()


class Overdue(KatanError):
    pass


class Patience(NamedTuple):
    seconds: float
    complaint: Callable[[int], str]  # what to say if the call with this index takes longer


def take(waiting: queue.SimpleQueue[Answer], seconds: float = math.inf) -> Answer:
    """As `waiting.get`, but Ctrl-C ends it on every system."""
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > SECONDS_BETWEEN_LOOKS:
        with suppress(queue.Empty):
            return waiting.get(timeout=SECONDS_BETWEEN_LOOKS)
    return waiting.get(timeout=max(left, 0))


def result_of(future: Future[Answer]) -> Answer:
    """As `future.result`, but Ctrl-C ends it on every system."""
    done: queue.SimpleQueue[Future[Answer]] = queue.SimpleQueue()
    future.add_done_callback(done.put)
    return take(done).result()


def in_background(call: Callable[[], Answer]) -> Future[Answer]:
    """A signal ends the wait, not the call. Unlike an executor's, it cannot keep Python alive."""
    outcome: Future[Answer] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True).start()
    return outcome


def side_by_side(
    calls: Sequence[Callable[[], Answer]], at_once: int = 1, patience: Patience | None = None
) -> list[Answer]:
    """Each call's result. Raises what the first to fail raised, or `Overdue` for a slow one."""
    if patience is None and min(at_once, len(calls)) == 1:
        return [each() for each in calls]
    finished: queue.SimpleQueue[Future[Answer]] = queue.SimpleQueue()
    index_of: dict[Future[Answer], int] = {}
    answers: list[Any] = [None] * len(calls)
    started_at: dict[int, float] = {}
    unstarted = iter(range(len(calls)))
    try:
        for _ in calls:
            starting = list(islice(unstarted, at_once - len(started_at)))
            started_at |= dict.fromkeys(starting, time.monotonic())
            oldest, left = next(iter(started_at)), math.inf
            if patience:
                left = max(started_at[oldest] + patience.seconds - time.monotonic(), 0)
                if _notices:
                    _post([time.monotonic() + left, patience.complaint(oldest)[:600]])
            for index in starting:
                index_of[call := in_background(calls[index])] = index
                call.add_done_callback(finished.put)
            try:
                call = take(finished, left)
            except queue.Empty:
                raise Overdue(patience and patience.complaint(oldest)) from None
            answers[index_of[call]] = call.result()
            del started_at[index_of[call]]
    finally:
        if patience:
            _post(None)
    return answers


def post_deadlines(file: Path) -> None:
    """Compiled code can hang without letting other threads run. Another process can then tell."""
    global _notices
    _notices = file.open("wb", buffering=0)


def _post(notice: object) -> None:
    if _notices:
        _notices.seek(0)
        _notices.write(json.dumps(notice).encode().ljust(_NOTICE_BYTES))


def check_deadline(file: Path, grace: float) -> None:
    """Raise `Overdue` for the process that posts here, if it is so late in raising that itself."""
    deadline = None
    with suppress(ValueError, TypeError):  # there is no notice, or it is being written
        deadline, complaint = json.loads(file.read_bytes())
    if deadline is not None and time.monotonic() > deadline + grace:
        raise Overdue(complaint)


def awaited(awaitable: Awaitable[Answer]) -> Answer:
    """Run it on the one event loop that we keep, to which a client's connections stay bound."""
    import asyncio  # slow to import, and seldom needed

    async def outcome() -> tuple[Any, BaseException | None]:
        try:
            return await awaitable, None
        except (SystemExit, KeyboardInterrupt) as exit_:  # it would end the loop for every caller
            return None, exit_

    global _loop
    with _loop_lock:
        if _loop is None:
            _loop = asyncio.new_event_loop()
            threading.Thread(target=_loop.run_forever, daemon=True).start()
    answer, exit_ = result_of(asyncio.run_coroutine_threadsafe(outcome(), _loop))
    if exit_ is not None:
        raise exit_
    return answer  # type: ignore[no-any-return]


def _forget_the_parents() -> None:
    """A forked child has no thread that runs the loop, and none that would release the lock."""
    global _loop, _loop_lock, _notices
    _loop, _loop_lock, _notices = None, threading.Lock(), None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_the_parents)
