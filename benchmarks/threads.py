"""A batch's own threads beside Numba's, on a free machine and while a process holds a core.

    python benchmarks/threads.py [--threads N] [--layer omp|workqueue|tbb]

Each figure is the speed of a step as a multiple of one thread's. Between steps the caller is idle,
or works for a millisecond as a small network would.
"""

import argparse
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numba

from katan_env import GameBatch
from katan_env.batch.batch import arrays_of
from katan_env.batch.kernels import BatchArrays, step_games
from katan_env.batch.threads import StepThreads

SIZES, PAUSES = (64, 256, 1024, 8192), (0.0, 0.001)
SECONDS, REPEATS, WARM_UP = 0.25, 5, 300


@numba.njit(nogil=True)
def step_share(arrays: Any, share: int, shares: int) -> None:
    games = len(arrays[1])
    step_games(BatchArrays(*arrays), games * share // shares, games * (share + 1) // shares)


@numba.njit(nogil=True, parallel=True)
def step_with_prange(arrays: Any, shares: int) -> None:
    for share in numba.prange(shares):  # type: ignore[attr-defined]
        step_share(arrays, share, shares)


def seconds_a_step(batch: GameBatch, step: Callable[[], Any], pause: float) -> float:
    times, stop = [], time.perf_counter() + SECONDS
    while time.perf_counter() < stop:
        arrays_of(batch).actions[:] = batch.random_actions()
        resume = time.perf_counter() + pause
        while (started := time.perf_counter()) < resume:
            pass
        step()
        times.append(time.perf_counter() - started)
    return statistics.fmean(times)


def compare(games: int, threads: int, pause: float) -> tuple[float, float]:
    """How many times faster than one thread ours are, and Numba's."""
    batch = GameBatch(games, seed=0)
    for _ in range(WARM_UP):
        batch.step(batch.random_actions())
    arrays = arrays_of(batch)
    arrays.actions[:] = batch.random_actions()
    step_with_prange(tuple(arrays), threads)
    version: Any = next(iter(step_with_prange.overloads.values()))  # called as directly as ours is
    steps: list[Callable[[], Any]] = [
        StepThreads(arrays, 1).step,
        StepThreads(arrays, threads).step,
        partial(version.entry_point, tuple(arrays), threads),
    ]
    rounds = [[seconds_a_step(batch, step, pause) for step in steps] for _ in range(REPEATS)]
    return (
        statistics.median(alone / ours for alone, ours, _ in rounds),
        statistics.median(alone / theirs for alone, _, theirs in rounds),
    )


def report(machine: str, threads: int) -> None:
    for pause, games in product(PAUSES, SIZES):
        ours, theirs = compare(games, threads, pause)
        print(
            f"{machine:<8}{1000 * pause:>6.0f} ms{games:>7}{ours:>7.2f}{theirs:>7.2f}", flush=True
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--layer", default="default", help="Numba's threading layer")
    chosen = parser.parse_args()
    numba.config.THREADING_LAYER = chosen.layer  # type: ignore[attr-defined]
    numba.set_num_threads(chosen.threads)
    print(f"{chosen.threads} threads; Numba's are those of its {numba.threading_layer()} layer")
    print("machine     pause  games   ours  Numba")
    report("free", chosen.threads)
    with subprocess.Popen([sys.executable, "-c", "for _ in range(10**10): pass"]) as hog:
        try:
            report("busy", chosen.threads)
        finally:
            hog.kill()


if __name__ == "__main__":
    main()
