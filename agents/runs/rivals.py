"""The agents in a run's pool and in its ratings. A run keeps their weights, so files may move."""

from typing import Any

from ..agent import Agent
from ..networks.architecture import Trained, prefixed, under
from ..networks.checkpoint import Checkpoint, as_trained, describe, load_checkpoint
from ..networks.policy import Computing
from ..ppo.collect import Opponent
from ..registry import BOTS, assemble, bare, path_of, unambiguous
from .config import TrainConfig


class Rivals:
    def __init__(self, config: TrainConfig, saved: Checkpoint | None) -> None:
        self._saved, self._found = saved, dict[str, Trained]()
        # A run's names were checked when it began. Files made since then do not change them.
        *pool, self._rating_opponent = (
            name if saved else unambiguous(name)
            for name in (*config.opponents, config.evaluation_opponent)
        )
        self.pool: list[Opponent] = [
            bare(name) if bare(name) in BOTS else self._find(f"opponent/{index}", name)
            for index, name in enumerate(pool)
        ]
        self.rating_opponent(Computing())
        self._saved, self._described = None, {k: describe(v) for k, v in self._found.items()}

    def rating_opponent(self, computing: Computing) -> Agent:
        """A new one each time, so that no rating depends on another."""
        return assemble(
            self._rating_opponent, 0, 0.0, lambda name: self._find("rating", name), computing
        )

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
