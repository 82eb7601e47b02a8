"""A command's terminal: what may be printed where."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from typing import TextIO

_STDOUT, _STDERR = 1, 2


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
