"""What a decision costs a Ray worker and the learner, and so where more workers stop paying."""

import pickle
import time
from contextlib import closing

from katan_agents import TrainConfig
from katan_agents.training.learner import Update
from katan_agents.training.preparation import prepare
from katan_agents.training.workers import WorkerGroup, rehearsed

WARM_UP, ROLLOUTS = 2, 6


def main() -> None:
    """One worker and a learner on one core, with the default network grown from champion-1."""
    config = TrainConfig(workers=1, threads=1, init="champion-1", network="scorer-2")
    task = prepare(config, None, None)
    totals = dict.fromkeys(("worker", "transfer", "learner", "bytes", "decisions"), 0.0)
    with closing(WorkerGroup(task)) as workers:
        workers.start(rehearsed(task), {}, 0, shares_steps=False)
        for index in range(WARM_UP + ROLLOUTS):
            started = time.perf_counter()
            (part,) = workers.play(None, 0.0)
            collected, playing = time.perf_counter(), part.metrics["time/playing"]
            workers.learn([Update(round(part.played[0] / task.config.minibatch), 1e-4, 0.0, False)])
            if index >= WARM_UP:
                totals["learner"] += time.perf_counter() - collected
                totals["worker"] += playing
                totals["transfer"] += collected - started - playing
                totals["bytes"] += len(pickle.dumps((part, workers._samples)))
                totals["decisions"] += part.played[0]
        weights = pickle.dumps(workers.first.snapshot())
    for name in ("worker", "transfer", "learner"):
        print(f"{name}: {1e6 * totals[name] / totals['decisions']:.1f} microseconds a decision")
    print(f"worker to learner: {totals['bytes'] / totals['decisions']:.0f} bytes a decision")
    print(f"learner to each worker: {len(weights):,} bytes a rollout")


if __name__ == "__main__":
    main()
