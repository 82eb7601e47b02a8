"""Saving the games of a batch as records."""

from os import PathLike
from pathlib import Path

import numpy as np

from ..engine.state import copy_states
from ..position import write_position
from ..records.record import write_record
from ..support.arrays import Array
from ..support.files import as_path, write_new
from ..text.transcript import tell_decisions
from .kernels import IDLE, BatchArrays

_RECENT_STEPS = 256


class Recorder:
    """Keeps each game's start and decisions. The rest follows from its random stream."""

    def __init__(self, folder: str | PathLike[str], games: int) -> None:
        self._folder = as_path(folder)
        self._folder.mkdir(parents=True, exist_ok=True)
        self._starts: dict[int, Array] = {}
        # A step costs one row here. Only now and then are the rows sorted into their games.
        self._recent = np.full((_RECENT_STEPS, games), IDLE, np.int16)
        self._steps = 0
        self._decisions: list[list[Array]] = [[] for _ in range(games)]
        self.names: dict[int, tuple[str, ...]] = {}
        self.files: dict[int, Path] = {}
        """By its place in the batch, the record of the last game that ended there."""

    def begin(self, arrays: BatchArrays, games: Array) -> None:
        self._recent[:, games] = IDLE
        for game in games.tolist():
            self._starts[game] = copy_states(arrays.states[game : game + 1])
            self._decisions[game] = []

    def follow(self, arrays: BatchArrays) -> None:
        """Take note of the step just made, and save the games that it ended."""
        if self._steps == _RECENT_STEPS:
            for game in np.flatnonzero((self._recent >= 0).any(axis=0)).tolist():
                self._decisions[game].append(self._recent_decisions(game))
            self._steps = 0
        self._recent[self._steps] = arrays.actions
        self._steps += 1
        if np.count_nonzero(arrays.terminated) or np.count_nonzero(arrays.truncated):
            ended = np.flatnonzero(arrays.terminated | arrays.truncated)
            try:
                texts = [self._write(arrays, game) for game in ended.tolist()]
            finally:
                self.begin(arrays, ended)
            for game, text in zip(ended.tolist(), texts, strict=True):
                wanted = self._folder / f"game-{arrays.finals[game]['seed']}.katan"
                self.files[game] = write_new(wanted, text.encode())

    def _recent_decisions(self, game: int) -> Array:
        actions = self._recent[: self._steps, game]
        return actions[actions >= 0]

    def _write(self, arrays: BatchArrays, game: int) -> str:
        start = self._starts[game]
        told = tell_decisions(
            start,
            np.concatenate([*self._decisions[game], self._recent_decisions(game)]),
            bool(arrays.settings[0]["skip_forced"]),
            int(arrays.finals[game]["moves"] - start[0]["moves"]),
        )
        return write_record(write_position(start[0]), told, self.names.get(game, ()), {}, {})
