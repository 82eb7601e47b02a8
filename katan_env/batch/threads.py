"""Threads that share a batch's step.

A step lasts some hundred microseconds, less than waking a thread reliably takes. So helpers spin
for a moment between steps, and the caller never waits for one to arrive: each thread takes whatever
chunks of games are still unclaimed. Where the helpers do more harm than good, as on a busy machine,
the caller works alone for a while.

Numba's own threads wait for each other, which makes them slower than one thread while another
process holds a core. benchmarks/threads.py compares the two.
"""

import threading
import time
import weakref
from collections.abc import Callable
from functools import partial

import numpy as np

from ..jit.compiler import call_and_bind, compiled, kernel
from ..jit.intrinsics import atomic_add, atomic_load, atomic_max
from ..support import Array
from .kernels import BatchArrays, step_games

_CHUNKS_PER_THREAD = 24
_SPINS = 1_000_000  # a few hundred microseconds
_ALONE, _LEADER = -1, 0
_SPACING = 16  # cells, so that no two counters share a cache line

# A row for each thread. Only the leader's `round` and `finished` are used, in their first cell.
_PROGRESS = np.dtype(
    [
        ("round", "i8", _SPACING),  # how many steps the leader has begun
        ("finished", "i8", _SPACING),  # how many chunks of this step are done
        ("claims", "i8", _CHUNKS_PER_THREAD + _SPACING),  # the last round in which each was taken
    ]
)


@compiled
def _await_change(counter: Array, value: int) -> int:
    for _ in range(_SPINS):
        if atomic_load(counter, 0) != value:
            break
    return atomic_load(counter, 0)


@compiled
def _claim(progress: Array, chunk: int, round_: int) -> bool:
    """Whether this thread is the first to ask for the chunk in this round."""
    claims, place = progress[chunk // _CHUNKS_PER_THREAD].claims, chunk % _CHUNKS_PER_THREAD
    return atomic_load(claims, place) < round_ and atomic_max(claims, place, round_) < round_


@kernel
def _work(arrays: BatchArrays, progress: Array, thread: int, threads: int) -> bool:
    """The leader returns whether the step is complete; a helper returns when no more work comes."""
    games, shared = len(arrays.states), progress[_LEADER]
    chunks = 1 if thread == _ALONE else threads * _CHUNKS_PER_THREAD
    round_ = atomic_load(shared.round, 0)
    if thread == _LEADER:
        shared.finished[0] = 0
        round_ = atomic_add(shared.round, 0, 1) + 1
    while True:
        finished = 0
        for turn in range(chunks):
            # Its own share first, which is in its cache; then the others' from their far ends.
            own = turn < _CHUNKS_PER_THREAD
            place = turn if own else chunks - 1 - turn + _CHUNKS_PER_THREAD
            chunk = (max(thread, 0) * _CHUNKS_PER_THREAD + place) % chunks
            if thread == _ALONE or _claim(progress, chunk, round_):
                step_games(arrays, games * chunk // chunks, games * (chunk + 1) // chunks)
                finished += 1
        if thread == _ALONE:
            return True
        done = atomic_add(shared.finished, 0, finished) + finished if finished else 0
        if thread == _LEADER:
            while done < chunks:
                now = _await_change(shared.finished, done)
                if now == done:
                    return False
                done = now
            return True
        latest = _await_change(shared.round, round_)
        if latest == round_:
            return True
        round_ = latest


def _help(work: Callable[[], bool], wake: threading.Event, quit_: list[bool]) -> None:
    while wake.wait():
        wake.clear()
        if quit_:
            return
        work()


def _dismiss(wakes: list[threading.Event], quit_: list[bool]) -> None:
    quit_.append(True)
    for wake in wakes:
        wake.set()


class StepThreads:
    """The caller, and the helpers that share its steps for as long as that saves time."""

    def __init__(self, arrays: BatchArrays, threads: int) -> None:
        self._arrays, self._threads = arrays, threads
        self._progress = np.zeros(threads, _PROGRESS)
        self._wakes = [threading.Event() for _ in range(1, threads)]
        self._repeat_alone: Callable[[], bool] | None = None
        self._steps_alone = 8  # the first few measure what helpers have to beat
        self._seconds_alone = self._seconds_saved = 0.0
        quit_: list[bool] = []
        for thread, wake in enumerate(self._wakes, 1):
            work = partial(_work, arrays, self._progress, thread, threads)
            threading.Thread(target=_help, args=(work, wake, quit_), daemon=True).start()
        if self._wakes:
            weakref.finalize(self, _dismiss, self._wakes, quit_)

    def step_alone(self) -> None:
        if self._repeat_alone is None:
            self._repeat_alone = call_and_bind(_work, self._arrays, self._progress, _ALONE, 1)
        else:
            self._repeat_alone()

    def step(self) -> None:
        if not self._wakes:
            (self._repeat_alone or self.step_alone)()
            return
        start = time.perf_counter()
        if self._steps_alone:
            self._steps_alone -= 1
            self.step_alone()
            seconds = time.perf_counter() - start
            # Pauses must not pass for the usual cost, so the estimate rises only slowly.
            self._seconds_alone = min(seconds, 1.1 * (self._seconds_alone or seconds))
        else:
            self._step_together()
            self._judge_helpers(time.perf_counter() - start)

    def _step_together(self) -> None:
        for wake in self._wakes:
            if not wake.is_set():
                wake.set()
        if not _work(self._arrays, self._progress, _LEADER, self._threads):
            while self._progress["finished"][_LEADER, 0] < self._threads * _CHUNKS_PER_THREAD:
                time.sleep(1e-5)  # lends this core to a helper that was interrupted

    def _judge_helpers(self, seconds: float) -> None:
        """Once helpers lose more time than they lately saved, do without for 20 times the loss."""
        alone = self._seconds_alone
        self._seconds_saved = min(self._seconds_saved + alone - seconds, 100 * alone)
        if self._seconds_saved < -4 * alone:
            self._steps_alone = min(round(-20 * self._seconds_saved / alone), 5000)
            self._seconds_saved = 0.0
