"""What a decision costs a Ray worker and the learner, and so where more workers stop paying."""

import pickle
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import torch
from stable_baselines3.common.logger import Logger

from katan_agents import TrainConfig
from katan_agents.ppo.algorithm import SelfPlayPPO
from katan_agents.ppo.rollouts import Rollouts
from katan_agents.registry import load_tensors

WARM_UP, ROLLOUTS = 3, 10


def main() -> None:
    """One worker and a one-thread learner, starting from the champion's weights."""
    torch.set_num_threads(1)
    config = TrainConfig(workers=1, threads=1, learning_rate=1e-4)
    totals = dict.fromkeys(("worker", "transfer", "learner", "bytes", "decisions"), 0.0)
    with ThreadPoolExecutor(1) as threads, closing(Rollouts(config, threads, 0)) as rollouts:
        ppo = SelfPlayPPO(config, threads, {})
        ppo.set_logger(Logger(None, []))
        ppo.learners[0].model.load_arrays(load_tensors("champion"))
        for index in range(WARM_UP + ROLLOUTS):
            weights, started = ppo.learners[0].model.arrays(), time.perf_counter()
            (part,) = rollouts.collect([weights], [])
            collected = time.perf_counter()
            ppo.rollout_buffer.fill([part])  # type: ignore[attr-defined]
            ppo.train()
            if index >= WARM_UP:
                totals["learner"] += time.perf_counter() - collected
                totals["worker"] += part.seconds
                totals["transfer"] += collected - started - part.seconds
                totals["bytes"] += len(pickle.dumps(part))
                totals["decisions"] += (part.learners >= 0).sum()
    for name in ("worker", "transfer", "learner"):
        print(f"{name}: {1e6 * totals[name] / totals['decisions']:.1f} microseconds a decision")
    print(f"worker to learner: {totals['bytes'] / totals['decisions']:.0f} bytes a decision")
    print(f"learner to each worker: {len(pickle.dumps(weights)):,} bytes a rollout")


if __name__ == "__main__":
    main()
