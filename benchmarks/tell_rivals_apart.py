"""Can a network tell which of two bots it faces, if they differ only in how they answer offers?

python benchmarks/tell_rivals_apart.py [--seeds 0 1 2] [--trade]

Both bots are `greedy`, but one accepts whatever it can pay for, and the other declines. `haggler`
plays the learner's seat, with a bot from that pool as its one rival. At each of its decisions, a
network guesses the bot. Those with an open offer are left out, since the observation shows that.
The same network learns twice from the same games, with and without events, and is scored on others.

The seat withdraws its offers, so the bots' answers leave no trace in the game. With `--trade` it
makes the trades, and the observation then shows that somebody has been generous.
"""

import argparse
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import katan_agents
from katan_env import SingleSeatVectorEnv, actions, observation

sys.path.append(str(Path(__file__).parent.parent / "examples" / "networks"))
from event_transformer import EventTransformer

ACCEPT, DECLINE, WITHDRAW = (
    actions.ids(actions.Kind[name])[0] for name in ("ACCEPT", "DECLINE", "WITHDRAW")
)
GAMES, STEPS, UPDATES, MINIBATCH = 512, 600, 600, 128


class Answering:
    def __init__(self, accepts: bool) -> None:
        self.accepts, self.greedy = accepts, katan_agents.load("no-offers:greedy", seed=0)

    def act_batch(self, observations: Any, masks: Any) -> Any:
        answers = np.where(masks[:, ACCEPT] & self.accepts, ACCEPT, DECLINE)
        return np.where(masks[:, DECLINE], answers, self.greedy.act_batch(observations, masks))


class Guessing(nn.Module):
    def __init__(self, reads_events: bool) -> None:
        super().__init__()
        self.body, self.reader = nn.Linear(observation.SIZE, 32), EventTransformer(32)
        self.head, self.reads_events = nn.Linear(32, 1), reads_events

    def forward(self, observations: Tensor, events: Tensor) -> Tensor:
        hidden = self.body(observation.scaled(observations))
        if self.reads_events:
            hidden = hidden + self.reader(events)
        return self.head(hidden.relu())[:, 0]


def decisions(seed: int, trades: bool) -> list[Tensor]:
    """Observations, events and the bot, at a tenth of the decisions, and as many for each bot."""
    env, found = SingleSeatVectorEnv(GAMES, players=2, scaled=False, events=32), []
    pool, bots = [Answering(False), Answering(True)], np.arange(GAMES) % 2
    env.set_attr("opponents", [pool[bot] for bot in bots])
    player, random = katan_agents.load("haggler", seed=seed), np.random.default_rng(seed)
    seen, info = env.reset(seed=seed * GAMES)
    for _ in range(STEPS):
        is_closed = ~observation.tensors(seen).offer.any(axis=(1, 2))
        kept = is_closed & (random.random(GAMES) < 0.1)
        found.append((seen[kept], info["events"][kept], np.float32(bots[kept])))
        chosen = player.act_batch(seen, masks := info["action_mask"])
        seen, *_, info = env.step(np.where(masks[:, WITHDRAW] & (not trades), WITHDRAW, chosen))
    columns = [np.concatenate(each) for each in zip(*found, strict=True)]
    by_bot = [random.permutation(np.flatnonzero(columns[2] == bot)) for bot in (0, 1)]
    rows = np.concatenate([each[: min(map(len, by_bot))] for each in by_bot])
    return [torch.from_numpy(column[rows]) for column in columns]


def compare(seed: int, trades: bool) -> None:
    (*inputs, bots), (*others, truth) = (decisions(2 * seed + it, trades) for it in (0, 1))
    for reads_events in (True, False):
        torch.manual_seed(seed)
        network = Guessing(reads_events)
        optimizer = torch.optim.Adam(network.parameters(), 0.003)
        for _ in range(UPDATES):
            rows = torch.randint(len(bots), (MINIBATCH,))
            logits = network(*(each[rows] for each in inputs))
            optimizer.zero_grad()
            nn.functional.binary_cross_entropy_with_logits(logits, bots[rows]).backward()
            optimizer.step()
        with torch.no_grad():
            parts = zip(*(each.split(1024) for each in others), strict=True)
            right = ((torch.cat([network(*part) for part in parts]) > 0) == truth).float().mean()
        print(f"seed {seed}, events {reads_events}: {right:.1%} of {len(truth):,} are right")


if __name__ == "__main__":
    torch.set_num_threads(1)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--trade", action="store_true")
    given = parser.parse_args()
    for each in given.seeds:
        compare(each, given.trade)
