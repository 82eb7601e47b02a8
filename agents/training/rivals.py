"""The agents in a run's pool and in its ratings. A run keeps their weights, so files may move."""

from functools import partial
from typing import Any

from ..networks.architecture import Trained, prefixed, under
from ..networks.checkpoint import Checkpoint, as_trained, describe, load_checkpoint
from ..networks.policy import Computing
from ..registry import path_of, recipe_for, unambiguous
from .config import TrainConfig


class Rivals:
    def __init__(self, config: TrainConfig, saved: Checkpoint | None) -> None:
        self._saved, self._found = saved, dict[str, Trained]()
        # A run's names were checked when it began. Files made since then do not change them.
        *pool, rated_against = (
            name if saved else unambiguous(name)
            for name in (*config.opponents, config.evaluation_opponent)
        )
        self.pool = [
            recipe_for(name, partial(self._find, f"opponent/{index}"), {}, config.pool_temperature)
            for index, name in enumerate(pool)
        ]
        self.rating = recipe_for(rated_against, partial(self._find, "rating"), {})
        self.rating(0, Computing())  # so that one which cannot be made is refused now
        self._saved, self._described = None, {k: describe(v) for k, v in self._found.items()}

    def _find(self, group: str, name: str) -> Trained:
        if group not in self._found:
            if self._saved and (tensors := under(f"{group}/", self._saved.tensors)):
                self._found[group] = as_trained(tensors, self._saved.info["rivals"][group], name)
            else:
                self._found[group] = load_checkpoint(path_of(name))
        return self._found[group]

    def snapshot(self) -> Checkpoint:
        tensors: dict[str, Any] = {}
        for group, each in self._found.items():
            tensors |= prefixed(f"{group}/", each.tensors)
        return Checkpoint(tensors, {"rivals": self._described})
