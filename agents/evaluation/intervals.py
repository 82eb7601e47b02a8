"""95% intervals that allow for the games that share a board and dice, and for runs' seeds."""

import math
from collections.abc import Sequence

import numpy as np

from katan_env.support import Array

Interval = tuple[float, float]
_Z = 1.959964


def paired_interval(wins: Array, games: Array) -> Interval:
    """Wilson's 95% interval for a win rate, given the wins and games of each deal.

    Games of one deal are not independent. The spread between deals gives the rate's variance, and
    that gives the number of independent games that these are worth.
    """
    total, deals = int(games.sum()), int((games > 0).sum())
    if not total:
        return 0.0, 1.0
    rate = float(wins.sum() / total)
    worth = float(deals)
    if 0 < rate < 1 and deals > 1:
        # One made-up deal of the widest spread keeps a few alike deals from claiming certainty.
        squares = ((wins - rate * games) ** 2).sum() + rate * (1 - rate) * (total / deals) ** 2
        worth = rate * (1 - rate) * total**2 * (deals - 1) / deals / float(squares)
    return wilson_interval(rate, worth)


def wilson_interval(rate: float, worth: float) -> Interval:
    """For a win rate in `worth` independent games."""
    centre = (rate + _Z**2 / 2 / worth) / (1 + _Z**2 / worth)
    reach = _Z * math.sqrt(rate * (1 - rate) / worth + (_Z / 2 / worth) ** 2) / (1 + _Z**2 / worth)
    return max(min(centre - reach, rate), 0.0), min(max(centre + reach, rate), 1.0)


def difference_interval(wins: Array, other_wins: Array, games: Array) -> Interval:
    """The 95% interval for a difference of mean win rates, from play of the same deals.

    The wins are by run and deal, and `games` says how many each run played of each deal. The luck
    of a deal, which both sides had, drops out. Several runs stand for all that their settings could
    give, and one stands for itself. docs/studies.md#read-the-interval has the method.
    """
    wins, other_wins, games = wins[:, games > 0], other_wins[:, games > 0], games[games > 0]
    total, deals = int(games.sum()), len(games)
    if deals < 2:
        return -1.0, 1.0
    lead = wins.mean(axis=0) - other_wins.mean(axis=0)
    difference = float(lead.sum() / total)
    sides = [each for each in (wins, other_wins) if len(each) > 1]
    own = sum(_own_luck(each, games) for each in sides)
    # As above, one made-up deal: its lead is half of its games away from the mean.
    shared = max(((lead - difference * games) ** 2).sum() - own, 0) + (total / deals / 2) ** 2
    scale = student_t(deals - 1) * math.sqrt(deals / (deals - 1)) / total
    # What each run makes of a deal in its own way is part of the spread between runs. But runs that
    # agree by chance must not claim more than their games can tell.
    over_seeds = reach_over_seeds(*(each.sum(axis=1) / total for each in sides))
    reach = math.hypot(scale * math.sqrt(shared), max(over_seeds, scale * math.sqrt(own)))
    return max(difference - reach, -1.0), min(difference + reach, 1.0)


def mean_interval(wins: Array, games: Array) -> Interval:
    """The 95% interval for the mean win rate of runs, given their wins by run and deal."""
    if len(wins) == 1:
        return paired_interval(wins[0], games)
    low, high = difference_interval(wins, np.zeros_like(wins[:1]), games)
    return max(low, 0.0), high


def stratified(strata: Sequence[tuple[Array, Array]]) -> tuple[Array, Array]:
    """The wins and games of several contests as those of one, for the intervals above.

    The contests are fixed, so the gaps between their win rates are no luck. Each run's wins are
    shifted to give its overall rate in every contest, which leaves the spread within each.
    """
    rates = sum(wins.sum(axis=1) for wins, _ in strata) / sum(games.sum() for _, games in strata)
    shifted = [
        wins + np.outer(rates - wins.sum(axis=1) / games.sum(), games) for wins, games in strata
    ]
    return np.hstack(shifted), np.hstack([games for _, games in strata])


def _own_luck(wins: Array, games: Array) -> float:
    """What the runs' luck apart from each other adds to the squares of their mean by deal."""
    luck = wins - np.outer(wins.sum(axis=1) / games.sum(), games)
    return float(luck.var(axis=0, ddof=1).sum() / len(wins))


def reach_over_seeds(*sides: Array) -> float:
    """Half the 95% interval for the mean of one side's figures, or for the difference of two.

    Welch's interval is right for equal numbers of seeds, but for 2 against 10 it holds the truth
    only 90% of the time. Giving each side its own t errs on the wide side. So the less equal the
    numbers are, the more that counts.
    """
    variances = np.array([side.var(ddof=1) / len(side) for side in sides])
    if not variances.any():
        return 0.0
    degrees = np.array([len(side) - 1 for side in sides])
    shares, evenness = variances / variances.sum(), degrees.min() / degrees.max()
    welch = student_t(1 / (shares**2 / degrees).sum()) ** 2
    apart = shares @ [student_t(each) ** 2 for each in degrees]
    return math.sqrt(variances.sum() * (evenness * welch + (1 - evenness) * apart))


def student_t(degrees: float) -> float:
    """The t that holds 95% between -t and t. SciPy has it, but is too large to need for this.

    As an angle, atan(t / √degrees), its density is a power of the cosine.
    """
    angles = np.linspace(0, min(math.pi / 2, 10 / math.sqrt(degrees)), 2000)
    density = np.cos(angles) ** (degrees - 1)
    mass = np.append(0, np.cumsum(density[1:] + density[:-1]))
    return math.sqrt(degrees) * math.tan(np.interp(0.95 * mass[-1], mass, angles))
