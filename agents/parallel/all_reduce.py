"""How the processes that learn together add up their gradients, and share the new weights."""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

import numpy as np
import torch
from torch import Tensor

_LINE = 64  # bytes in a line of the cache


@contextmanager
def shared_file(size: int) -> Iterator[str]:
    """A file to map into memory. `multiprocessing.shared_memory` would leave a process running."""
    descriptor, path = tempfile.mkstemp(prefix="katan-")
    try:
        with open(descriptor, "wb") as file:
            file.write(bytes(size))  # so that a full disk is an error now, and not a crash later
        yield path
    finally:
        with suppress(OSError):  # those who have mapped it keep it
            os.unlink(path)


class Exchange:
    """Process `rank` of `count`. The file has a row for each one, and one for the weights."""

    def __init__(
        self, rank: int = 0, count: int = 1, path: str = "", meet: Callable[[], object] = tuple
    ) -> None:
        self.rank, self.count, self._meet = rank, count, meet
        if count > 1:
            rows = np.asarray(np.memmap(path, np.uint8, "r+")).reshape(count + 1, -1)
            self._rows = torch.from_numpy(rows[:, _LINE:])
            self._steps_played = rows[:count, :8].view(np.int64)[:, 0]

    @staticmethod
    def file_size(count: int, vector: Tensor) -> int:
        return (count + 1) * (1 + -(-vector.nbytes // _LINE)) * _LINE

    def count_step(self) -> float:
        """Count a step of this process's games. Returns how many the processes average so far."""
        self._steps_played[self.rank] += 1
        return sum(self._steps_played.tolist()) / self.count

    def add_up(self, vector: Tensor) -> None:
        """In place, and in the same order everywhere, so that all get the same sum."""
        if self.count > 1:
            rows = self._rows.view(vector.dtype)[: self.count, : len(vector)]
            rows[self.rank] = vector
            self._meet()
            torch.add(rows[0], rows[1], out=vector)
            for row in rows[2:]:
                vector += row

    @torch.no_grad()
    def share(self, parameters: Sequence[Tensor], owners: Sequence[int], like: Tensor) -> None:
        """Give each parameter the value that it has in the process that owns it."""
        if self.count > 1:
            sizes = [each.numel() for each in parameters]
            places = self._rows.view(like.dtype)[-1, : sum(sizes)].split(sizes)
            for parameter, owner, place in zip(parameters, owners, places, strict=True):
                if owner == self.rank:
                    place.view_as(parameter).copy_(parameter)
            self._meet()
            for parameter, owner, place in zip(parameters, owners, places, strict=True):
                if owner != self.rank:
                    parameter.copy_(place.view_as(parameter))
