"""A bot is one method. From this folder: katan tournament custom_bot:Builder greedy random"""

from collections.abc import Mapping
from typing import Any

import numpy as np

import katan_agents
from katan_env import actions, observation
from katan_env.actions import Kind

RESOURCES = ["brick", "lumber", "wool", "grain", "ore"]
WISHES = [Kind.CITY, Kind.SETTLEMENT, Kind.BUY, Kind.KNIGHT, Kind.ROAD]


class Builder(katan_agents.Agent):
    """Swaps a surplus for its scarcest card, then builds on the corners that pay most often."""

    def act(self, seen: Mapping[str, Any]) -> int:
        pips = np.append(observation.tensors(seen).hexes[:, observation.Hex.PIPS], 0)
        corner_pips = pips[observation.CORNER_HEXES].sum(axis=1)
        hand = observation.tensors(seen).own[observation.Own.HAND.span]
        scarcest = f" {RESOURCES[hand.argmin()]}"
        for action in actions.ids(Kind.BANK):
            if seen["action_mask"][action] and actions.name(action).endswith(scarcest):
                return action
        for kind in [*WISHES, Kind.END, Kind.DECLINE]:
            ids = actions.ids(kind)
            if (legal := seen["action_mask"][ids]).any():
                worth = corner_pips + 1 if kind in (Kind.CITY, Kind.SETTLEMENT) else 1
                return ids[int((legal * worth).argmax())]
        return int(seen["action_mask"].argmax())


if __name__ == "__main__":
    print(katan_agents.evaluate(Builder(), against="random", games=20, offers_per_turn=0))
