"""What one move gains over another, in win chance: before any playout, and after some.

The model is normal, with a scale that is learned from the playouts too. Its constants were fitted
to playouts of champion-3, and serve every network.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from katan_env.internal.engine import Option, Phase, Player, Turn
from katan_env.support import Array

from ..networks.agent import Seen, with_partners

# The spread of a gap between two moves from world to world, over that of the game's result. By the
# points that the leader still needs.
_SWINGS = (0.25, 0.25, 0.25, 0.155, 0.115, 0.1)
_SWING_OF_TRADE = 0.7  # as a factor: a card or two, which a later trade may bring back
_LEAST_VARIANCE = 0.005
# The worlds that the logits weigh as. They hardly foresee where the others will settle, and they
# leave little to be learned about the robber.
_WEIGHTS = {"SETUP": 1.5, "SETUP_ROAD": 3, "ROLL": 13, "ROBBER": 40, "STEAL": 30}
_USUAL_WEIGHT = 7.0
_BIAS_OF_A_PEEK = 0.4  # the forecast's own variance, which no worlds average out, over the gain's
_LOGIT_WORTH = 0.03  # in swings
_TRUSTED_LOGITS = 12.0  # beyond these, a network that was trained to be sure overstates the gap
_WORLDS_THAT_THE_SCALE_WEIGHS = 2
_LOOKS = np.array([[0.1], [0.4], [1.6]])  # more worlds, as shares of those already weighed


class Prior(NamedTuple):
    swing: Any  # for all moves, or for each
    weight: float  # as so many worlds

    @classmethod
    def at(cls, seen: Seen, win_chances: Array) -> Self:
        """For the one row of `seen`, and the network's forecast there."""
        view, chance = seen.views[0], float(with_partners(win_chances[None], seen.houses)[0, 0])
        lead = view["players"][:, Player.PUBLIC_POINTS].max()
        to_go = min(max(view["options"][Option.POINTS_TO_WIN] - lead, 0), len(_SWINGS) - 1)
        spread = (chance * (1 - chance) + _LEAST_VARIANCE) ** 0.5
        phase = Phase(view["turn"][Turn.PHASE : Turn.PHASE + Phase.OVER].argmax())
        if phase in (Phase.MAIN, Phase.ANSWER) and view["options"][Option.OFFERS_PER_TURN]:
            spread *= _SWING_OF_TRADE
        return cls(_SWINGS[to_go] * spread, _WEIGHTS.get(phase.name, _USUAL_WEIGHT))

    @property
    def logit_worth(self) -> float:
        return _LOGIT_WORTH * self.swing

    def gains(self, logits: Array) -> Array:
        """What to expect of moves that lie so many logits from the likeliest."""
        trusted = _TRUSTED_LOGITS * np.arcsinh(np.divide(logits, _TRUSTED_LOGITS, dtype=float))
        return np.asarray(self.logit_worth * trusted)

    def peeked(self, expected: Array, gaps: Array) -> Array:
        """What to expect, given the gaps at the end of this turn in each of some worlds."""
        variance = self.swing**2 / self.weight
        noise = _BIAS_OF_A_PEEK * variance + gaps.var(axis=1, ddof=1) / gaps.shape[1]
        return np.asarray(expected + (gaps.mean(axis=1) - expected) * variance / (variance + noise))

    def swings(self, gaps: Array) -> Any:
        """Of moves with these gaps, if any. Those that end the turn alike in all worlds stay so."""
        if not gaps.size:
            return self.swing
        apart = np.sqrt(np.square(gaps).mean(axis=1)) / self.swing
        return self.swing * np.sqrt(np.where(apart > 1e-3, 0.3 + 3 * apart, 1e-6))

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
