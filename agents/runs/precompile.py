"""Compiling the scorer in a second process, while the first loads torch and compiles the engine."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from katan_env import actions, observation
from katan_env.support.machine import usable_cores

from ..evaluation.contests import evaluate
from ..networks.scorer.deciding import decide
from ..registry import load


@contextmanager
def compiling_aside(is_wanted: bool) -> Iterator[Callable[[], None]]:
    """Gives a function that does this process's share, and returns when the scorer is cached.

    If the other process fails, nothing is lost: the scorer is compiled when it is first used.
    """
    if not is_wanted or usable_cores() < 2 or decide.signatures:  # type: ignore[attr-defined]
        yield lambda: None
        return
    command, quiet = [sys.executable, "-P", "-m", __name__], subprocess.DEVNULL
    with subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet) as process:

        def finish() -> None:
            evaluate("greedy", games=1, max_turns=1)
            process.wait()

        try:
            yield finish
        finally:
            process.kill()


if __name__ == "__main__":
    load("champion").act_batch(
        np.zeros((0, observation.SIZE), np.int8), np.zeros((0, actions.SIZE))
    )
