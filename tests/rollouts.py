"""One rollout of the trainer, without a run around it."""

from typing import NamedTuple

import numpy as np

from katan_agents import TrainConfig
from katan_agents.networks.architecture import Architecture, Trained
from katan_agents.networks.modules import build, tensors_of
from katan_agents.scorer.weights import Shape
from katan_agents.training.collect import Collector
from katan_agents.training.pool import Pool
from katan_agents.training.rivals import Rivals
from katan_agents.training.task import Task


class Rollout(NamedTuple):
    task: Task
    policies: list
    summary: object
    lessons: list


def fresh(kind):
    architecture = Architecture(kind.__name__, {}, kind)
    return Trained(architecture, tensors_of(build(architecture, 0)))


def novice(*shape):
    architecture, noise = Architecture.of_scorer(Shape(*shape)), np.random.default_rng(0)
    tensors = tensors_of(build(architecture, 0))
    for array in tensors.values():
        array += 0.03 * noise.standard_normal(array.shape, np.float32)
    return Trained(architecture, tensors)


def make_collector(learners, games, seed=0, **settings):
    usual = {"keep_share": 1, "rollout_steps": 128, "bfloat16": False, "seed": seed}
    config = TrainConfig(**usual | settings, games=games, learners=len(learners))
    task = Task(config, learners, settings.get("reward"), Rivals(config, None).pool)
    policies = task.policies("cpu")
    return task, policies, Collector(task, task.tables(1, 0)[0], [seed], policies)


def collect(learners, games, **settings):
    task, policies, collector = make_collector(learners, games, **settings)
    draw = Pool(task.settings, learners[0], {}).draw(None) if task.opponents else None
    return Rollout(task, policies, *collector.collect(draw))
