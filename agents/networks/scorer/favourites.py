"""A scorer's likeliest moves, for the look-ahead."""

import numpy as np

from katan_env.internal.compiler import kernel
from katan_env.internal.engine import SEATS
from katan_env.support.arrays import Array

from ...features.candidates import write_steps
from .forward import best_of, list_choices, score_candidates
from .layers import assign
from .weights import Weights

_TAKEN = np.finfo(np.float32).min


@kernel
def find_favourites(
    views: Array,
    masks: Array,
    houses: Array,
    rows: Array,
    weights: Weights,
    scorings: Array,
    plans: Array,
    logits: Array,
    win_chances: Array,
) -> int:
    """Fills in as many moves as `plans` has room for. Returns an impossible row, or -1."""
    scoring, room = scorings[0], plans.shape[1]
    for index in range(len(rows)):
        view, scoring.count = views[rows[index]], 0
        if room:
            list_choices(view, masks[rows[index]], houses[rows[index]], weights, scoring)
        if scoring.count == 1:
            write_steps(view, scoring.candidates[0] + 0, plans[index, 0])
            logits[index, 0] = 0
            continue
        if not score_candidates(view, houses[rows[index]], weights, scoring):
            return int(rows[index])
        assign(win_chances[index], scoring.forecast.win_chances, SEATS)
        top = scoring.logits[best_of(scoring.logits, scoring.count)]
        for rank in range(min(room, scoring.count)):
            best = best_of(scoring.logits, scoring.count)
            write_steps(view, scoring.candidates[best] + 0, plans[index, rank])
            logits[index, rank], scoring.logits[best] = scoring.logits[best] - top, _TAKEN
    return -1
