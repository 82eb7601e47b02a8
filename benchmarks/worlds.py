"""`GameBatch.from_observations` against `Game.from_observation` in a loop.

python benchmarks/worlds.py
"""

import timeit
from functools import partial

from katan_env import Game, GameBatch


def main() -> None:
    batch = GameBatch(1024, seed=0)
    for _ in range(400):
        batch.step(batch.random_actions())
    seen = batch.observations

    def loop() -> list[Game]:
        return [Game.from_observation(each, seed) for seed, each in enumerate(seen[:128])]

    alone = min(timeit.repeat(loop, number=1, repeat=7)) / 128
    print(f"Game.from_observation: {alone * 1e6:.0f} µs a world")
    for observations, samples in ((256, 16), (1024, 1)):
        deal = partial(GameBatch.from_observations, seen[:observations], samples, 0)
        each = min(timeit.repeat(deal, number=1, repeat=30)) / observations / samples
        print(f"{observations} × {samples}: {each * 1e6:.2f} µs, {alone / each:.0f} times as fast")


if __name__ == "__main__":
    main()
