"""Ctrl-C, SIGTERM and a closed terminal, which all let work be saved."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_HANGUP = getattr(signal, "SIGHUP", None)


class Interrupted(KeyboardInterrupt):
    """A signal stopped the work, which was saved first."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal_number)
        self.signal_number = signal_number


@contextmanager
def handling(handler: Callable[[int], None]) -> Iterator[None]:
    """A hangup that is being ignored, as under nohup, stays ignored."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    if _HANGUP and signal.getsignal(_HANGUP) != signal.SIG_IGN:
        numbers.append(_HANGUP)
    is_main = threading.current_thread() is threading.main_thread()
    before: dict[int, Any] = {
        number: signal.signal(number, lambda number, _: handler(number))
        for number in (numbers if is_main else ())
    }
    try:
        yield
    finally:
        for number, old in before.items():
            signal.signal(number, signal.SIG_DFL if old is None else old)


@contextmanager
def stopping_gently(ask_to_stop: Callable[[], None]) -> Iterator[None]:
    """A first signal asks the work to stop, and a second stops it at once."""
    received: list[int] = []

    def stop(number: int) -> None:
        if received and number != _HANGUP:  # both the terminal and its shell send a hangup
            raise KeyboardInterrupt
        received.append(number)
        ask_to_stop()

    with handling(stop):
        yield
    if received:
        raise Interrupted(received[0])
