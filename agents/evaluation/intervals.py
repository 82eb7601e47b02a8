"""95% intervals that allow for the games that share a board and dice."""

import math

from katan_env.support.arrays import Array

_Z = 1.959964


def paired_interval(wins: Array, games: Array) -> tuple[float, float]:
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
    centre = (rate + _Z**2 / 2 / worth) / (1 + _Z**2 / worth)
    reach = _Z * math.sqrt(rate * (1 - rate) / worth + (_Z / 2 / worth) ** 2) / (1 + _Z**2 / worth)
    return max(min(centre - reach, rate), 0.0), min(max(centre + reach, rate), 1.0)


def difference_interval(lead: Array, games: Array) -> tuple[float, float]:
    """The 95% interval for a difference of win rates, from two agents' play of the same deals.

    By deal, `lead` is how many more games the first won, and `games` how many each played. The
    luck of a deal, which both had, drops out of the lead.
    """
    total, deals = int(games.sum()), int((games > 0).sum())
    if deals < 2:
        return -1.0, 1.0
    difference = float(lead.sum() / total)
    # As above, one made-up deal: its lead is half of its games away from the mean.
    squares = float(((lead - difference * games) ** 2).sum()) + (total / deals / 2) ** 2
    # Student's t, by the first term of its expansion in 1 / (deals - 1).
    t = _Z + (_Z**3 + _Z) / 4 / (deals - 1)
    reach = t * math.sqrt(squares * deals / (deals - 1)) / total
    return max(difference - reach, -1.0), min(difference + reach, 1.0)
