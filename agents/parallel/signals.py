"""Ctrl-C, SIGTERM and a closed terminal, which all let work be saved, and exit with 128 + N."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from .processes import when_asked_to_stop

_HANGUP = getattr(signal, "SIGHUP", None)
# So soon after itself, a signal is an echo: a wrapper may pass on one that its whole group got.
_SECONDS_OF_ECHO: dict[int, float] = {signal.SIGINT: 0.1, signal.SIGTERM: 1.0}

_follows_parent = False


class Stopped(BaseException):
    """By a signal. It is not a `SystemExit`, which would pass for an agent's own."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal_number)
        self.signal_number = signal_number


class Interrupted(Stopped, KeyboardInterrupt):
    """A signal stopped a run, which was saved first."""


@contextmanager
def _handling(numbers: Sequence[int], handler: Callable[[list[int]], None]) -> Iterator[list[int]]:
    """These signals and a hangup. The handler is given all that have come so far.

    A hangup that is being ignored, as under nohup, stays ignored. It also counts only as the first
    signal: both the terminal and its shell send one, and saving takes a moment.
    """
    received: list[int] = []
    times: dict[int, float] = {}

    def receive(number: int, _: Any) -> None:
        since = time.monotonic() - times.get(number, -math.inf)
        if not (received and (number == _HANGUP or since < _SECONDS_OF_ECHO[number])):
            times[number] = time.monotonic()
            received.append(number)
            handler(received)

    if _HANGUP and signal.getsignal(_HANGUP) != signal.SIG_IGN:
        numbers = [*numbers, _HANGUP]
    is_main = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, receive) for number in (numbers if is_main else ())}
    try:
        yield received
    finally:
        for number, old in before.items():
            signal.signal(number, signal.SIG_DFL if old is None else old)


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    """SIGTERM and a closed terminal raise `Stopped`, so that they save what Ctrl-C saves."""

    def stop(received: list[int]) -> None:
        if received[-1] == signal.SIGINT:
            raise KeyboardInterrupt
        if received[-1] != _HANGUP:
            raise Stopped(received[0])
        signal.raise_signal(signal.SIGTERM)  # so that one which follows is its echo

    is_ignored = signal.getsignal(signal.SIGINT) == signal.SIG_IGN  # as in a script's background
    with _handling([signal.SIGTERM] if is_ignored else [signal.SIGTERM, signal.SIGINT], stop):
        yield


def follow_parent() -> None:
    """For a `Process` whose parent passes signals on, so that each may come more than once.

    A signal ends it at once while it has nothing to save. Otherwise only the parent is in a hurry.
    """
    global _follows_parent
    _follows_parent = True
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    when_asked_to_stop(lambda: signal.raise_signal(signal.SIGTERM))


@contextmanager
def stopping_gently(ask_to_stop: Callable[[], None]) -> Iterator[None]:
    """A first signal asks the work to stop, and a second stops it at once."""

    def stop(received: list[int]) -> None:
        if len(received) > 1 and not _follows_parent:
            raise KeyboardInterrupt
        ask_to_stop()

    with _handling([signal.SIGINT, signal.SIGTERM], stop) as received:
        yield
    if received:
        raise Interrupted(received[0])
