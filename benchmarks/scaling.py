"""What a decision costs a Ray worker and the learner, and so where more workers stop paying."""

import pickle
import time
from contextlib import closing

import torch

from katan_agents import TrainConfig
from katan_agents.ppo.rollouts import Rollouts, torch_threads
from katan_agents.runs.preparation import prepare

WARM_UP, ROLLOUTS = 2, 6


def main() -> None:
    """One worker and a one-thread learner, with the default network grown from champion-1."""
    torch.set_num_threads(1)
    config = TrainConfig(
        workers=1, overlap=True, init="champion-1", network="scorer-2", learning_rate=1e-4
    )
    self_play = prepare(config, None).self_play
    totals = dict.fromkeys(("worker", "transfer", "learner", "bytes", "decisions"), 0.0)
    with torch_threads(1) as helper, closing(Rollouts(self_play.task, 1, 0)) as rollouts:
        for index in range(WARM_UP + ROLLOUTS):
            players, started = self_play.players(), time.perf_counter()
            (part,) = rollouts.start(*players).result()
            collected = time.perf_counter()
            self_play.learn([part], 0.0, helper, 1)
            if index >= WARM_UP:
                totals["learner"] += time.perf_counter() - collected
                totals["worker"] += part.seconds
                totals["transfer"] += collected - started - part.seconds
                totals["bytes"] += len(pickle.dumps(part))
                totals["decisions"] += part.played[0]
    for name in ("worker", "transfer", "learner"):
        print(f"{name}: {1e6 * totals[name] / totals['decisions']:.1f} microseconds a decision")
    print(f"worker to learner: {totals['bytes'] / totals['decisions']:.0f} bytes a decision")
    print(f"learner to each worker: {len(pickle.dumps(players)):,} bytes a rollout")


if __name__ == "__main__":
    main()
