"""One rollout of the trainer, without a run around it."""

from typing import NamedTuple

import numpy as np

from katan_agents import TrainConfig
from katan_agents.algorithms import PPO
from katan_agents.networks.architecture import Architecture, Trained
from katan_agents.networks.modules import build, tensors_of
from katan_agents.networks.scorer.weights import Shape
from katan_agents.training.pool import Pool, Rivals
from katan_agents.training.preparation import Task
from katan_agents.training.trainer import _borrowing_globals
from katan_agents.training.workers import Worker


class Watching(PPO):
    def targets(self, rollout):
        self.rollout = rollout
        return super().targets(rollout) | {"values": rollout.values}


class Played(NamedTuple):
    worker: Worker
    summary: object
    samples: list

    @property
    def rollout(self):
        return self.worker.algorithms[0].rollout


def fresh(kind):
    architecture = Architecture(kind.__name__, {}, kind)
    return Trained(architecture, tensors_of(build(architecture, 0)))


def novice(*shape):
    architecture, noise = Architecture.of_scorer(Shape(*shape)), np.random.default_rng(0)
    tensors = tensors_of(build(architecture, 0))
    for array in tensors.values():
        array += 0.03 * noise.standard_normal(array.shape, np.float32)
    return Trained(architecture, tensors)


def make_task(learners=(), positions=None, **settings):
    usual = {"keep_share": 1, "rollout_steps": 128, "bfloat16": False, "entropy": 0.01}
    config = TrainConfig(**usual | settings, learners=len(learners) or 1)
    rivals = Rivals(config, None)
    return Task(config, learners, Watching, rivals, settings.get("reward"), positions or {})


def make_worker(learners, games, seed=0, group=None, **settings):
    task = make_task(learners, games=games, seed=seed, **settings)
    sharing = {"group": lambda: group, "shares_steps": True} if group else {}
    with _borrowing_globals():
        return Worker(task, task.tables(1, 0)[0], [seed], {}, **sharing)


def play(worker):
    task = worker._task
    draw = Pool(task.config, task.starts[0], {}).draw(None) if task.config.opponents else None
    return Played(worker, worker.play({}, draw, 0.0), worker.samples)


def collect(learners, games, **settings):
    return play(make_worker(learners, games, **settings))
