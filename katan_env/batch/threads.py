"""Threads that share a batch's step.

A step lasts some hundred microseconds, less than waking a thread reliably takes. So helpers spin
for a moment between steps, and the caller never waits for one to arrive: each thread takes whatever
chunks of games are still unclaimed. Where the helpers do more harm than good, as on a busy machine,
the caller works alone for a while.
"""

import threading
import time
import weakref
from collections.abc import Callable

import numpy as np

from ..jit.atomics import atomic_add, atomic_load, atomic_max
from ..jit.binding import call_and_bind
from ..jit.compiler import compiled, kernel
from ..support.arrays import Array
from .kernels import BatchArrays, step_games

_LINE = 16  # cells between shared counters, so that no two share a cache line
_ROUND, _FINISHED, _FIRST_CLAIM = 0, _LINE, 2 * _LINE
_CHUNKS_PER_THREAD = 24
_SPINS = 1_000_000  # a few hundred microseconds
_ALONE, _LEADER = -1, 0


@compiled
def _await_change(board: Array, cell: int, value: int) -> int:
    for _ in range(_SPINS):
        if atomic_load(board, cell) != value:
            break
    return atomic_load(board, cell)


@kernel
def _work(arrays: BatchArrays, board: Array, thread: int, threads: int) -> bool:
    """The leader returns whether the step is complete; a helper returns when no more work comes."""
    games = len(arrays.states)
    chunks = 1 if thread == _ALONE else threads * _CHUNKS_PER_THREAD
    round_ = atomic_load(board, _ROUND)
    if thread == _LEADER:
        board[_FINISHED] = 0
        round_ = atomic_add(board, _ROUND, 1) + 1
    while True:
        finished = 0
        for turn in range(chunks):
            # Its own share first, which is in its cache; then the others' from their far ends.
            own = turn < _CHUNKS_PER_THREAD
            place = turn if own else chunks - 1 - turn + _CHUNKS_PER_THREAD
            chunk = (max(thread, 0) * _CHUNKS_PER_THREAD + place) % chunks
            claim = _FIRST_CLAIM + chunk + chunk // _CHUNKS_PER_THREAD * _LINE
            if thread == _ALONE or (
                atomic_load(board, claim) < round_ and atomic_max(board, claim, round_) < round_
            ):
                step_games(arrays, games * chunk // chunks, games * (chunk + 1) // chunks)
                finished += 1
        if thread == _ALONE:
            return True
        done = atomic_add(board, _FINISHED, finished) + finished if finished else 0
        if thread == _LEADER:
            while done < chunks:
                now = _await_change(board, _FINISHED, done)
                if now == done:
                    return False
                done = now
            return True
        latest = _await_change(board, _ROUND, round_)
        if latest == round_:
            return True
        round_ = latest


def _help(
    arrays: BatchArrays,
    board: Array,
    thread: int,
    threads: int,
    wake: threading.Event,
    quit_: list[bool],
) -> None:
    while wake.wait():
        wake.clear()
        if quit_:
            return
        _work(arrays, board, thread, threads)


def _dismiss(wakes: list[threading.Event], quit_: list[bool]) -> None:
    quit_.append(True)
    for wake in wakes:
        wake.set()


class Crew:
    def __init__(self, arrays: BatchArrays, threads: int) -> None:
        self._arrays, self._threads = arrays, threads
        self._board = np.zeros(_FIRST_CLAIM + threads * (_CHUNKS_PER_THREAD + _LINE), np.int64)
        self._wakes = [threading.Event() for _ in range(1, threads)]
        self._repeat_alone: Callable[[], bool] | None = None
        self._steps_alone = 8  # the first few measure what helpers have to beat
        self._seconds_alone = 0.0
        self._seconds_saved = 0.0
        quit_: list[bool] = []
        for thread, wake in enumerate(self._wakes, 1):
            arguments = (arrays, self._board, thread, threads, wake, quit_)
            threading.Thread(target=_help, args=arguments, daemon=True).start()
        if self._wakes:
            weakref.finalize(self, _dismiss, self._wakes, quit_)

    def step_alone(self) -> None:
        if self._repeat_alone is None:
            self._repeat_alone = call_and_bind(_work, self._arrays, self._board, _ALONE, 1)
        else:
            self._repeat_alone()

    def step(self) -> None:
        if not self._wakes:
            return self.step_alone()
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
        if not _work(self._arrays, self._board, _LEADER, self._threads):
            while self._board[_FINISHED] < self._threads * _CHUNKS_PER_THREAD:
                time.sleep(1e-5)  # lends this core to a helper that was interrupted

    def _judge_helpers(self, seconds: float) -> None:
        """Once helpers lose more time than they lately saved, do without for 20 times the loss."""
        alone = self._seconds_alone
        self._seconds_saved = min(self._seconds_saved + alone - seconds, 100 * alone)
        if self._seconds_saved < -4 * alone:
            self._steps_alone = min(round(-20 * self._seconds_saved / alone), 5000)
            self._seconds_saved = 0.0
