"""A command's terminal: what may be printed where, and the signals that end the command."""

import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from typing import Any, TextIO

_STDOUT, _STDERR = 1, 2


class Stopped(BaseException):
    """By a signal. It is not a `SystemExit`, which would pass for an agent's own."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal_number)
        self.signal_number = signal_number


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    """SIGTERM and a closed terminal raise `Stopped`, so that they save what Ctrl-C saves."""
    received: list[int] = []

    def stop(number: int, _: Any) -> None:
        received.append(number)
        raise Stopped(received[0])

    def hang_up(number: int, _: Any) -> None:
        if not received:  # the shell and the system each send one, and saving takes a moment
            received.append(number)
            signal.raise_signal(signal.SIGTERM)  # which uvicorn, while it serves, handles itself

    handlers = {signal.SIGTERM: stop}
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        handlers[signal.SIGHUP] = hang_up
    if threading.current_thread() is not threading.main_thread():
        handlers.clear()
    before = {number: signal.signal(number, handler) for number, handler in handlers.items()}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def say(text: object, stream: TextIO | None = None) -> None:
    """Print, by default to standard error. That nobody is left to read it is no failure."""
    stream = stream or sys.stderr
    try:
        print(text, file=stream, flush=True)
    except OSError:
        with open(os.devnull, "wb") as nowhere:  # or Python fails as it flushes the rest at exit
            os.dup2(nowhere.fileno(), stream.fileno())


@contextmanager
def chatter_on_stderr() -> Iterator[None]:
    """Keep standard output for the result, whatever users' code and its processes print.

    A warning takes one plain line meanwhile.
    """
    sys.stdout.flush()
    output = os.dup(_STDOUT)
    try:
        os.dup2(_STDERR, _STDOUT)
        with redirect_stdout(sys.stderr), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: say(f"warning: {message}")  # type: ignore[assignment]
            yield
    finally:
        with suppress(OSError):
            sys.stdout.flush()
        os.dup2(output, _STDOUT)
        os.close(output)
