"""Shared memory: for the processes that learn together, and for samples on their way to one."""

import mmap
import os
import pickle
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle
from typing import Any

import numpy as np
import torch
from torch import Tensor

from katan_env.support import Array

_LINE = 64  # bytes in a line of the cache
_BUFFERS = 2  # used in turn, since one process may begin a call while another still reads the last

Barrier = Callable[[], object]
Parcel = tuple[Any, list[tuple[int, slice]]]  # a pickle and its arrays' places, or the thing itself


@contextmanager
def shared_memory(count: int, nbytes: int) -> Iterator[str | None]:
    """A handle for `count` processes, whose tensors have at most `nbytes` in each call.

    Each must make its `ProcessGroup` or `Mailbox` within the block, and can use it afterwards.
    """
    if count == 1:
        yield None
        return
    row = bytes(_LINE + _whole_lines(nbytes))
    # `multiprocessing.shared_memory` would leave a process running, and crash if /dev/shm is small.
    with tempfile.NamedTemporaryFile(prefix="katan-") as file:
        try:
            with open(file.fileno(), "wb", closefd=False) as writer:
                # Written out, so that a full disk is an error now, and not a crash later.
                writer.writelines([row] * (_BUFFERS * count))
        except OSError as error:
            reason = f"{error.strerror}, so the processes cannot share memory in"
            raise OSError(error.errno, reason, tempfile.gettempdir()) from None
        yield file.name


def _whole_lines(nbytes: int) -> int:
    return nbytes + -nbytes % _LINE


def _mapped(handle: str | None, count: int) -> Array:
    """Bytes, by buffer and process."""
    if handle is None:
        return np.zeros((_BUFFERS, count, _LINE), np.uint8)
    # With this flag, Windows deletes the file when the last process lets go of it.
    with open(os.open(handle, os.O_RDWR | getattr(os, "O_TEMPORARY", 0)), "r+b") as file:
        return np.frombuffer(mmap.mmap(file.fileno(), 0), np.uint8).reshape(_BUFFERS, count, -1)


class Mailbox:
    """Process `rank`'s room for large arrays, which a pipe would take too long over."""

    def __init__(self, rank: int = 0, size: int = 1, handle: str | None = None) -> None:
        self._rooms, self._turns = _mapped(handle, size)[:, rank, _LINE:], cycle(range(_BUFFERS))

    def post(self, thing: Any) -> Parcel:
        """Arrays hold until the next post but one. Those that find no room stay in the pickle."""
        turn, places = next(self._turns), list[tuple[int, slice]]()

        def stays(buffer: pickle.PickleBuffer) -> bool:
            start, raw = _whole_lines(places[-1][1].stop) if places else 0, buffer.raw()
            if fits := len(room := self._rooms[turn, start : start + len(raw)]) == len(raw):
                room[:] = np.frombuffer(raw, np.uint8)
                places.append((turn, slice(start, start + len(raw))))
            return not fits

        return pickle.dumps(thing, 5, buffer_callback=stays) if self._rooms.size else thing, places

    def open(self, parcel: Parcel) -> Any:
        buffers = [self._rooms[place] for place in parcel[1]]
        return pickle.loads(parcel[0], buffers=buffers) if self._rooms.size else parcel[0]


class ProcessGroup:
    """Process `rank` of `size`. All must call `all_reduce` and `broadcast` in the same order."""

    def __init__(
        self, rank: int = 0, size: int = 1, handle: str | None = None, barrier: Barrier = tuple
    ) -> None:
        self.rank, self.size, self._barrier = rank, size, barrier
        rows = _mapped(handle, size)
        self._steps = rows[0, :, :8].view(np.int64)[:, 0]
        self._buffers = cycle(torch.from_numpy(rows[:, :, _LINE:]))

    def count_step(self) -> float:
        """Count a step of this process's games. Returns how many the processes average so far."""
        self._steps[self.rank] += 1
        return float(sum(self._steps.tolist()) / self.size)

    @torch.no_grad()
    def all_reduce(self, vector: Tensor) -> None:
        """Sum in place, and in the same order everywhere, so that all get the same bits."""
        if self.size > 1:
            rows = next(self._buffers).view(vector.dtype)[:, : len(vector)].unbind()
            rows[self.rank].copy_(vector)
            self._barrier()
            torch.add(rows[0], rows[1], out=vector)
            for row in rows[2:]:
                vector += row

    @torch.no_grad()
    def broadcast(self, parameters: Sequence[Tensor], owners: Sequence[int], like: Tensor) -> None:
        """Give each parameter the value that it has in its owner. They travel in `like`'s dtype."""
        if self.size > 1:
            sizes = [each.numel() for each in parameters]
            places = next(self._buffers).view(like.dtype)[0, : sum(sizes)].split(sizes)
            for parameter, owner, place in zip(parameters, owners, places, strict=True):
                if owner == self.rank:
                    place.view_as(parameter).copy_(parameter)
            self._barrier()
            for parameter, owner, place in zip(parameters, owners, places, strict=True):
                if owner != self.rank:
                    parameter.copy_(place.view_as(parameter))
