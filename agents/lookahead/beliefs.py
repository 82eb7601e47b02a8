"""What one move gains over another, in win chance: before any playout, and after some.

The model is normal, with a scale that is learned from the playouts too. Its constants were fitted
to playouts of champion-3, and serve every network.
"""

from typing import NamedTuple, Self

import numpy as np

from katan_env.internal.engine import Option, Phase, Player, Turn
from katan_env.support import Array

from ..networks.agent import Seen, with_partners

# The spread of a gap between two moves from world to world, over that of the game's result. By the
# points that the leader still needs.
_SWINGS = (0.25, 0.25, 0.25, 0.155, 0.115, 0.1)
_LEAST_VARIANCE = 0.005
_WORLDS_THAT_LOGITS_WEIGH = 8.0
# A playout of the set-up has no dice, and shows what no network foresees: where the others will go.
_SWING_IN_THE_OPENING, _WEIGHT_IN_THE_OPENING = 0.05, 0.5
_LOGIT_WORTH = 0.03  # in swings
_TRUSTED_LOGITS = 12.0  # beyond these, a network that was trained to be sure overstates the gap
_WORLDS_THAT_THE_SCALE_WEIGHS = 2
_LOOKS = np.array([[0.1], [0.4], [1.6]])  # more worlds, as shares of those already weighed


class Prior(NamedTuple):
    swing: float
    weight: float  # as so many worlds

    @classmethod
    def at(cls, seen: Seen, win_chances: Array) -> Self:
        """For the one row of `seen`, and the network's forecast there."""
        view, chance = seen.views[0], float(with_partners(win_chances[None], seen.houses)[0, 0])
        lead = view["players"][:, Player.PUBLIC_POINTS].max()
        to_go = min(max(view["options"][Option.POINTS_TO_WIN] - lead, 0), len(_SWINGS) - 1)
        spread = (chance * (1 - chance) + _LEAST_VARIANCE) ** 0.5
        if view["turn"][Turn.PHASE : Turn.PHASE + Phase.ROLL].any():
            return cls(_SWING_IN_THE_OPENING * spread, _WEIGHT_IN_THE_OPENING)
        return cls(_SWINGS[to_go] * spread, _WORLDS_THAT_LOGITS_WEIGH)

    @property
    def logit_worth(self) -> float:
        return _LOGIT_WORTH * self.swing

    def gains(self, logits: Array) -> Array:
        """What to expect of moves that lie so many logits from the likeliest."""
        trusted = _TRUSTED_LOGITS * np.arcsinh(np.divide(logits, _TRUSTED_LOGITS, dtype=float))
        return np.asarray(self.logit_worth * trusted)

    def updated(self, expected: Array | float, gaps: Array) -> tuple[Array, Array]:
        """The means and standard deviations of gains, given their gaps in each of some worlds."""
        worlds, sums = gaps.shape[-1], gaps.sum(axis=-1)
        weight = self.weight + worlds
        means = (self.weight * expected + sums) / weight
        squares = np.square(gaps).sum(axis=-1) + _WORLDS_THAT_THE_SCALE_WEIGHS * self.swing**2
        return means, np.sqrt(squares / (worlds + _WORLDS_THAT_THE_SCALE_WEIGHS) / weight)


def worth_of_looking(gains: Array, doubts: Array | float, weight: float) -> Array:
    """What each further world is expected to gain, by showing that a move beats the leader.

    This is the knowledge gradient (Frazier and Powell, 2010), at the best of a few numbers of
    worlds, since one more alone hardly ever changes the leader.
    """
    shifts = doubts * np.sqrt(_LOOKS / (1 + _LOOKS))
    # Within 11% of a standard normal's expected excess over this many deviations, up to four.
    deviations = np.abs(gains) / shifts
    excess = 0.4 * np.exp(-deviations * (1.23 + 0.373 * deviations))
    return np.asarray((shifts * excess / (_LOOKS * weight)).max(axis=0))
