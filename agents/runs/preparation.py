"""All that a run needs, found and checked before its folder is touched."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch

from katan_env.errors import KatanError

from ..networks.architecture import SCORERS, Architecture, Trained
from ..networks.checkpoint import Checkpoint, as_trained
from ..networks.modules import build, tensors_of
from ..networks.scorer.weights import Shape, grow
from ..ppo.algorithm import Counters, SelfPlay
from ..ppo.collector import Collector, Task
from ..ppo.learner import under
from ..registry import BOTS, assemble, find_trained
from ..user_code import find_imported
from .config import SETTINGS, TrainConfig
from .memory import check_memory


class Rivals:
    """The networks in the pool and in the ratings. A run keeps them, so their files may move."""

    def __init__(self, config: TrainConfig, saved: Checkpoint | None) -> None:
        self._saved, self._found = saved, dict[str, Trained]()
        self.pool = [
            name if name in BOTS else self._find(f"opponent/{index}", name)
            for index, name in enumerate(config.opponents)
        ]
        self._rating_opponent = config.evaluation_opponent
        self.rating_opponent()

    def rating_opponent(self) -> Any:
        """A new one each time, so that threads share nothing."""
        return assemble(self._rating_opponent, 0, 0.0, lambda name: self._find("rating", name))

    def _find(self, group: str, name: str) -> Trained:
        if group not in self._found:
            if self._saved and (tensors := under(f"{group}/", self._saved.tensors)):
                described = self._saved.info.get("rivals", {}).get(group, {})
                self._found[group] = as_trained(tensors, described, name)
            else:  # in a run of release 1, `champion` was the first
                is_old = self._saved and self._saved.info["version"] == 1 and name == "champion"
                self._found[group] = find_trained("champion-1" if is_old else name)
        return self._found[group]

    def snapshot(self) -> Checkpoint:
        tensors = {
            f"{group}/{name}": array
            for group, each in self._found.items()
            for name, array in each.tensors.items()
        }
        return Checkpoint(
            tensors,
            {
                "rivals": {
                    group: each.architecture.describe() for group, each in self._found.items()
                }
            },
        )


class Prepared(NamedTuple):
    config: TrainConfig  # with its network spelt out
    self_play: SelfPlay
    rivals: Rivals


def prepare(config: TrainConfig, saved: Checkpoint | None) -> Prepared:
    _check_device(config.device)
    initial = find_trained(config.init) if config.init and not saved else None
    config = _with_network(config, initial)
    task = Task(config, _architecture(config), _reward(config.reward))
    starts = [
        _first_weights(task.architecture, initial, config, index)
        for index in range(config.learners)
    ]
    check_memory(config, starts[0])
    rivals = Rivals(config, saved)
    self_play = SelfPlay(task, starts, rivals.pool)
    if saved:
        counters = {name: saved.info[name] for name in ("steps", "rollouts", "games", "seconds")}
        self_play.restore(saved.tensors, Counters(**counters))
    return Prepared(config, self_play, rivals)


def rehearse(self_play: SelfPlay) -> None:
    """A short rollout tries the user's code, and compiles before the clock starts."""
    short = replace(self_play.task.settings, rollout_steps=8, games=2, workers=0, ray_address="")
    Collector(self_play.task._replace(settings=short), 2, [0]).collect(*self_play.players())


def _check_device(device: str) -> None:
    if device != "cpu" and int(device.partition(":")[2] or 0) >= (
        found := torch.cuda.device_count()
    ):
        raise KatanError(f"device {device} is not there: torch finds {found} CUDA devices")


def _with_network(config: TrainConfig, initial: Trained | None) -> TrainConfig:
    """What is not said about the network comes from the one to start from."""
    name = config.network or (initial.architecture.name if initial else SCORERS[-1])
    widths = {key: getattr(config, key) for key in ("width", "head_width")}
    widths = {key: value for key, value in widths.items() if value != SETTINGS[key].default}
    inherited: Mapping[str, Any] = {}
    if initial and (
        initial.architecture.name == name or {initial.architecture.name, name} <= {*SCORERS}
    ):
        inherited = initial.architecture.arguments
    if name in SCORERS:
        for key in config.network_args.keys() - {"width", "head_width"}:
            raise KatanError(f"{name} takes width and head_width, not {key}")
        return replace(
            config, network=name, network_args={}, **{**inherited, **widths, **config.network_args}
        )
    for key in widths:
        raise KatanError(f"{key} is for a scorer; {name} takes its arguments from network_args")
    return replace(config, network=name, network_args={**inherited, **config.network_args})


def _architecture(config: TrainConfig) -> Architecture:
    if config.network not in SCORERS:
        return Architecture.named(config.network, config.network_args)
    return Architecture.of_scorer(
        Shape(SCORERS.index(config.network) + 1, config.width, config.head_width)
    )


def _reward(name: str) -> Callable[..., Any] | None:
    if name and not callable(find_imported(name)):
        raise KatanError(f"the reward {name} is not a function")
    return find_imported(name) if name else None


def _first_weights(
    architecture: Architecture, initial: Trained | None, config: TrainConfig, learner: int
) -> Trained:
    seed = int(np.random.default_rng([config.seed, learner]).integers(2**63))
    fresh = tensors_of(build(architecture, seed))
    if initial is None:
        return Trained(architecture, fresh)
    old, new = initial.architecture.scorer, architecture.scorer
    if old and new and all(had <= has for had, has in zip(old, new, strict=True)):
        return Trained(architecture, grow(initial.tensors, fresh))
    if old or new:
        kinds = [
            f"{each.name} {dict(each.arguments)}" for each in (initial.architecture, architecture)
        ]
        raise KatanError(
            f"the weights of {config.init}, which is {kinds[0]}, do not fit {kinds[1]}"
        )
    return Trained(architecture, initial.tensors)
