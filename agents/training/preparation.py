"""All that a run needs, found and checked before its folder is touched."""

import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from katan_env.errors import KatanError

from ..networks.architecture import Trained, under
from ..networks.checkpoint import Checkpoint, as_trained, read_checkpoint
from ..networks.contract import check_repeatable
from ..networks.devices import find_device
from ..networks.modules import module_of
from ..networks.policy import Policy
from ..networks.starting import choose_architecture, first_weights
from ..parallel.all_reduce import ProcessGroup
from ..registry import path_of, unambiguous
from ..user_code import find_imported
from .collect import Collector
from .config import TrainConfig
from .defaults import with_defaults
from .learner import Learner, gradient_vector
from .memory import check_memory
from .pool import Draw
from .positions import find_positions
from .rivals import Rivals
from .task import Task

_SIZES = ("width", "head_width")


class Prepared(NamedTuple):
    task: Task  # its settings have their network and their defaults spelt out
    policies: list[Policy]
    rivals: Rivals


def prepare(config: TrainConfig, saved: Checkpoint | None) -> Prepared:
    device = find_device(config.device)
    config = replace(config, device="cpu") if device.type == "cpu" else config
    config, starts = (config, _stored(config, saved)) if saved else _new(config)
    task = Task(config, starts, _reward(config.reward), positions=find_positions(config, saved))
    policies = task.policies(config.device)
    task = task._replace(settings=with_defaults(config, policies[0]))
    gradient_vector(policies[0])
    check_memory(task.settings)
    rivals = Rivals(config, saved)
    return Prepared(task._replace(opponents=rivals.pool), policies, rivals)


def _new(config: TrainConfig) -> tuple[TrainConfig, list[Trained]]:
    initial = read_checkpoint(path_of(unambiguous(config.init))) if config.init else None
    sizes = {name: size for name in _SIZES if (size := getattr(config, name))}
    architecture = choose_architecture(config.network, config.network_args, sizes, initial)
    seeds = [np.random.default_rng([config.seed, index]) for index in range(config.learners)]
    starts = [
        first_weights(architecture, int(each.integers(2**63)), initial, config.init)
        for each in seeds
    ]
    check_repeatable(module_of(starts[0].trained), architecture.name)
    if starts[0].fresh:
        print(f"not in {config.init}, so fresh: {', '.join(starts[0].fresh)}", file=sys.stderr)
    if starts[0].unused:
        print(f"in {config.init}, but not used: {', '.join(starts[0].unused)}", file=sys.stderr)
    return replace(config, **architecture.as_settings()), [each.trained for each in starts]


def _stored(config: TrainConfig, saved: Checkpoint) -> list[Trained]:
    average = under("learner/0/average/", saved.tensors)
    described = {**saved.info, "network": config.network, "network_args": config.network_args}
    architecture = as_trained(average, described, "the run").architecture
    return [
        Trained(architecture, under(f"learner/{index}/model/", saved.tensors))
        for index in range(config.learners)
    ]


def _reward(name: str) -> Callable[..., Any] | None:
    if name and not callable(find_imported(name)):
        raise KatanError(f"the reward {name} is not a function")
    return find_imported(name) if name else None


def rehearse(prepared: Prepared) -> None:
    """A short rollout and its gradient try the user's code, and compile before the clock starts."""
    task, policies, _ = prepared
    games = min(task.settings.games, 8)
    short = replace(task.settings, rollout_steps=32, games=games, workers=0, ray_address="")
    task = task._replace(settings=short)
    collector = Collector(task, task.tables(1, 0)[0], [0], policies, short.device)
    members = len(task.opponents)
    _, lessons = collector.collect(Draw((), np.full(members, 1 / max(members, 1))))
    Learner(short, policies[0], ProcessGroup()).try_out(lessons[0])
