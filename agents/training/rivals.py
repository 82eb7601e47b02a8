"""The other agents of a run. It keeps their weights, so that their files may move."""

import hashlib
from typing import Any

from ..networks.agent import Computing
from ..networks.architecture import Trained, prefixed, under
from ..networks.checkpoint import Checkpoint, as_trained, describe, load_checkpoint
from ..registry import Recipe, path_of, recipe_for, unambiguous
from .config import TrainConfig


class Rivals:
    def __init__(self, config: TrainConfig, saved: Checkpoint | None) -> None:
        self._is_new, self._found = saved is None, dict[str, Trained]()
        for group, described in saved.info["rivals"].items() if saved else ():
            if saved and (tensors := under(f"{group}/", saved.tensors)):
                self._found[group] = as_trained(tensors, described, f"the run's {group}")
        self.pool = [
            self._recipe(f"opponent/{index}", name, config.pool_temperature)
            for index, name in enumerate(config.opponents)
        ]
        self.evaluation = self._recipe("rating", config.evaluation_opponent)
        self.evaluation(0, Computing())  # so that one which cannot be made is refused now
        self.of_algorithm: dict[str, Recipe] = {}
        self._described: dict[str, Any] = {}

    def _recipe(self, group: str, name: str, temperature: float = 0.0) -> Recipe:
        def find(core: str) -> Trained:
            if group not in self._found:
                self._found[group] = load_checkpoint(path_of(core))
            return self._found[group]

        # A run's names were checked when it began. Files made since then do not change them.
        return recipe_for(unambiguous(name) if self._is_new else name, find, {}, temperature)

    def named(self, name: str) -> Recipe:
        """For the algorithm, which may ask for any."""
        if name not in self.of_algorithm:
            group = f"loaded/{hashlib.sha256(name.encode()).hexdigest()[:16]}"
            self.of_algorithm[name] = self._recipe(group, name)
        return self.of_algorithm[name]

    def snapshot(self) -> Checkpoint:
        for group, each in self._found.items():
            self._described[group] = self._described.get(group) or describe(each)
        tensors = prefixed({f"{group}/": each.tensors for group, each in self._found.items()})
        return Checkpoint(tensors, {"rivals": self._described})
