"""A bot is one method. From this folder: katan tournament custom_bot:Builder greedy random"""

from collections.abc import Mapping
from typing import Any

import numpy as np

import katan_agents
from katan_env import actions, observation
from katan_env.actions import Kind

WISHES = [Kind.CITY, Kind.SETTLEMENT, Kind.BUY, Kind.KNIGHT, Kind.ROAD, Kind.BANK]


class Builder(katan_agents.Agent):
    """Builds whatever it can, on the corners that pay most often, and never bargains."""

    def act(self, seen: Mapping[str, Any]) -> int:
        pips = np.append(observation.tensors(seen).hexes[:, observation.Hex.PIPS], 0)
        corner_pips = pips[observation.CORNER_HEXES].sum(axis=1)
        for kind in [*WISHES, Kind.END, Kind.DECLINE]:
            ids = actions.ids(kind)
            if (legal := seen["action_mask"][ids]).any():
                worth = corner_pips + 1 if kind in (Kind.CITY, Kind.SETTLEMENT) else 1
                return ids[int((legal * worth).argmax())]
        return int(seen["action_mask"].argmax())


if __name__ == "__main__":
    print(katan_agents.evaluate(Builder(), against="random", games=20, offers_per_turn=0))
