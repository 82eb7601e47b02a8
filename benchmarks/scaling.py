"""What a decision costs a Ray worker and the learner, and so where more workers stop paying."""

import pickle
import time
from contextlib import closing

import torch

from katan_agents import TrainConfig
from katan_agents.networks.modules import tensors_of
from katan_agents.training.preparation import prepare
from katan_agents.training.self_play import Counters, SelfPlay
from katan_agents.training.team import Team

WARM_UP, ROLLOUTS = 2, 6


def main() -> None:
    """One worker and a learner on one core, with the default network grown from champion-1."""
    torch.set_num_threads(1)
    config = TrainConfig(workers=1, init="champion-1", network="scorer-2", learning_rate=1e-4)
    task, policies, _ = prepare(config, None)
    totals = dict.fromkeys(("worker", "transfer", "learner", "bytes", "decisions"), 0.0)
    with closing(Team(task, policies, cores=1)) as team:
        self_play = SelfPlay(task, policies, team, Counters(), {})
        for index in range(WARM_UP + ROLLOUTS):
            started = time.perf_counter()
            (part,), _ = self_play.play()
            collected = time.perf_counter()
            self_play.learn(0.0)
            if index >= WARM_UP:
                totals["learner"] += time.perf_counter() - collected
                totals["worker"] += part.seconds
                totals["transfer"] += collected - started - part.seconds
                totals["bytes"] += len(pickle.dumps((part, team._lessons)))
                totals["decisions"] += part.played[0]
    for name in ("worker", "transfer", "learner"):
        print(f"{name}: {1e6 * totals[name] / totals['decisions']:.1f} microseconds a decision")
    print(f"worker to learner: {totals['bytes'] / totals['decisions']:.0f} bytes a decision")
    weights = pickle.dumps(tensors_of(policies[0].network))
    print(f"learner to each worker: {len(weights):,} bytes a rollout")


if __name__ == "__main__":
    main()
