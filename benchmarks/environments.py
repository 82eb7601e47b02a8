"""What a step of `Katan-v1` costs, and what a reward function adds to a batch's step.

Each pair takes turns in short bursts and is timed in CPU time, so a busy machine slows both alike.
"""

import statistics
import time
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from workloads import single_steps

import katan_env

Step = Callable[[], object]
BURSTS = 31


def single() -> Step:
    return single_steps(offers_per_turn=0).__next__


def vector(games: int) -> Step:
    envs: Any = gymnasium.make_vec("Katan-v1", games, offers_per_turn=0)
    envs.reset(seed=0)
    tastes = np.random.default_rng(0).integers(1, 127, (games, katan_env.actions.SIZE), np.int8)
    return lambda: envs.step((envs.action_masks() * tastes).argmax(axis=1))


def batch(games: int, **options: Any) -> Step:
    many = katan_env.GameBatch(games, seed=0, **options)
    return lambda: many.step(many.random_actions())


def microseconds(step: Step, steps: int) -> float:
    start = time.process_time()
    for _ in range(steps):
        step()
    return (time.process_time() - start) / steps * 1e6


def compare(title: str, one: Step, other: Step, steps: int) -> None:
    bursts = [(microseconds(one, steps), microseconds(other, steps)) for _ in range(BURSTS)]
    first, second = (statistics.median(times) for times in zip(*bursts, strict=True))
    ratio = statistics.median(after / before for before, after in bursts)
    print(f"{title:<44}{first:9.1f} {second:9.1f} µs a step, {ratio:.2f} times", flush=True)


def main() -> None:
    for games, steps in ((8, 40), (256, 10), (2048, 4)):
        compare(f"one game, and a vector of {games}", single(), vector(games), steps)
    for games in (16, 256, 1024):
        paid = batch(games, reward=lambda step: step.rewards)
        compare(f"without and with a reward, {games} games", batch(games), paid, 60)


if __name__ == "__main__":
    main()
