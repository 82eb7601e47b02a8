"""Made-up decisions, whose true costs are known."""

from types import SimpleNamespace

import numpy as np
import pytest

from katan_agents.analysis.decisions import Analyst, Decision
from katan_agents.analysis.games import find_suspects, measure
from katan_agents.lookahead.beliefs import Prior


class MadeUp(Decision):
    """Each rival gains so much on average, and `spread` more or less from world to world."""

    def __init__(self, *gains, spread=0.001, odds=(0.5, 0.5), lasts=True):
        self.gains = {"played": 0} | {f"rival {rank}": gain for rank, gain in enumerate(gains)}
        self.probabilities = dict(zip(self.gains, odds, strict=True))
        self.played, self.musts, self.spread, self.lasts = "played", [], spread, lasts
        self.misses_win, self._chances, self._lengths = False, {}, {}
        self._prior = Prior(spread, 2)

    def trial(self, moves, seeds):
        return self, moves, seeds


class Dice(Analyst):
    def __init__(self, seed):
        self._random, self.playouts = np.random.default_rng(seed), 0
        self.lookahead = SimpleNamespace(try_plans=self.try_plans)

    def try_plans(self, trials, rounds):
        for decision, moves, seeds in trials:
            self.playouts += len(moves) * len(seeds)
            gains = [[decision.gains[move] * (decision.lasts or rounds == 1)] for move in moves]
            chances = 0.4 + self._random.normal(gains, decision.spread, (len(moves), len(seeds)))
            yield chances[..., None], chances


def measured(decisions, analyst):
    choices = {each: list(each.gains) for each in decisions}
    suspects = find_suspects(choices, analyst, 1, lambda share: None)
    measure(suspects, analyst, 1)
    return {each: each.gain(rival, played) for each, (played, rival) in suspects.items()}


def test_a_large_cost_that_swings_widely_is_found_among_small_sure_ones():
    found = 0
    for seed in range(20):
        large = MadeUp(0.05, spread=0.1)
        others = [MadeUp(cost) for cost in np.linspace(-0.03, 0.03, 40)]
        found += large in measured([large, *others], Dice(seed))
    assert found >= 18


def test_a_clear_cost_that_the_network_would_pay_too_is_found_among_wide_swings():
    for seed in range(20):
        clear = MadeUp(0.11, spread=0.05, odds=(1, 1e-6))
        others = [MadeUp(cost, spread=0.2) for cost in np.linspace(-0.07, 0.07, 30)]
        others += [MadeUp(0, spread=0.03) for _ in range(100)]
        assert clear in measured([*others, clear], Dice(seed))


def test_a_missed_win_is_measured_even_if_the_first_worlds_show_no_cost():
    missed, others = MadeUp(0), [MadeUp(0.02) for _ in range(20)]
    missed.misses_win = True
    assert missed in measured([*others, missed], Dice(0))


def test_a_cost_that_swings_is_measured_in_more_worlds_than_a_steady_one():
    steady, swinging = Dice(0), Dice(0)
    measured([MadeUp(0.1)], steady)
    ((cost, margin),) = measured([MadeUp(0.1, spread=0.1)], swinging).values()
    assert swinging.playouts > 2 * steady.playouts
    assert abs(cost - 0.1) < margin < 0.025


def test_a_gap_that_another_round_of_play_undoes_is_no_cost():
    ((cost, _),) = measured([MadeUp(0.1, lasts=False)], Dice(0)).values()
    assert cost == pytest.approx(0, abs=0.001)


def test_a_move_that_the_network_would_not_make_meets_more_than_its_favourite():
    ((cost, _),) = measured([MadeUp(0.02, 0.06, odds=(0, 0.99, 0.01))], Dice(0)).values()
    assert cost == pytest.approx(0.06, abs=0.001)


def test_ten_times_the_decisions_take_less_than_twice_the_playouts():
    short, long = Dice(0), Dice(0)
    measured([MadeUp(0.01, spread=0.05) for _ in range(50)], short)
    measured([MadeUp(0.01, spread=0.05) for _ in range(500)], long)
    assert long.playouts < 2 * short.playouts
