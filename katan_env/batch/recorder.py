"""Saving the games of a batch as records."""

from itertools import count
from os import PathLike
from pathlib import Path

import numpy as np

from ..engine.state import copy_states
from ..game import game_from, states_of
from ..records.record import Record
from ..support.arrays import Array
from ..support.files import as_path
from ..text.checked_play import legal_mask
from .kernels import BatchArrays


class Recorder:
    """Keeps each game's start and decisions. The rest follows from its random stream."""

    def __init__(self, folder: str | PathLike[str], games: int) -> None:
        self._folder = as_path(folder)
        self._folder.mkdir(parents=True, exist_ok=True)
        self._starts: dict[int, Array] = {}
        self._decisions: list[list[int]] = [[] for _ in range(games)]
        self.names: dict[int, tuple[str, ...]] = {}

    def begin(self, arrays: BatchArrays, games: Array) -> None:
        for game in games.tolist():
            self._starts[game] = copy_states(arrays.states[game : game + 1])
            self._decisions[game] = []

    def follow(self, arrays: BatchArrays) -> None:
        """Take note of the step just made, and save the games that it ended."""
        for game in np.flatnonzero(arrays.actions >= 0).tolist():
            self._decisions[game].append(int(arrays.actions[game]))
        ended = np.flatnonzero(arrays.terminated | arrays.truncated)
        records = [
            (arrays.finals[game]["seed"], self._record(arrays, game)) for game in ended.tolist()
        ]
        self.begin(arrays, ended)
        for seed, record in records:
            path = self._claim_path(seed)
            try:
                record.save(path)
            except BaseException:
                path.unlink()
                raise

    def _record(self, arrays: BatchArrays, index: int) -> Record:
        game, decisions = game_from(self._starts[index]), iter(self._decisions[index])
        for _ in range(arrays.finals[index]["moves"] - self._starts[index][0]["moves"]):
            legal = np.flatnonzero(legal_mask(states_of(game)))
            was_skipped = arrays.settings[0]["skip_forced"] and len(legal) == 1
            game.step(legal[0] if was_skipped else next(decisions))
        return Record.of(game, self.names.get(index, ()))

    def _claim_path(self, seed: int) -> Path:
        """A name that no other game has taken, even in another process."""
        for repeat in count(1):
            path = self._folder / f"game-{seed}{f'-{repeat}' if repeat > 1 else ''}.katan"
            try:
                path.touch(exist_ok=False)
            except FileExistsError:
                continue
            break
        return path
