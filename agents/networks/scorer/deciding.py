"""From the network's logits to an action, with what training and the look-ahead want to know."""

from typing import NamedTuple

import numpy as np

from katan_env.internal.compiler import compiled, kernel, overwrite
from katan_env.internal.engine import ACTIONS, FIRST_ID, SEATS, Kind, View, fraction
from katan_env.support import Array

from ...features.candidates import cards_drafted, next_action, write_steps
from ...features.extractor import SITUATION
from ...features.schema import ACT_FEATURES
from .forward import FORECAST, Scoring, best_of, list_choices, log_sum_exp, score_candidates
from .layers import assign
from .weights import Weights

DECISION = np.dtype(
    [
        ("situation", SITUATION),
        ("forecast", FORECAST),
        ("log_prob", "f4"),
        ("best_log_prob", "f4"),
        ("game", "i4"),
        ("first", "i8"),  # its first row of action features
        ("count", "i2"),
        ("choice", "i2"),  # among its candidates
    ],
    align=True,
)
OPINION = np.dtype([("probabilities", "f8", ACTIONS), ("win_chances", "f4", SEATS)])
_USED = np.dtype([("decisions", "i8"), ("features", "i8")])
_HOPELESS = 7.0  # logits below the best, which is about a thousand times less likely
_Arrays = tuple[Array, Array, Array]  # the first three of a `Seen`, or of `Favourites`
_TAKEN = np.finfo(np.float32).min


class Notes(NamedTuple):
    """What `decide` writes besides actions. An empty array is left alone."""

    opinions: Array  # a row for each observation
    decisions: Array  # for training, in the order made
    features: Array  # of their candidates, end to end
    action_ids: Array  # with which those begin
    used: Array  # how much of those three is filled
    intentions: Array  # the mixed offer last drawn in each game, for it to be finished


def make_notes(opinions: int = 0, decisions: int = 0, features: int = 0, games: int = 0) -> Notes:
    return Notes(
        np.zeros(opinions, OPINION),
        np.empty(decisions, DECISION),
        np.empty((features, ACT_FEATURES), np.int8),
        np.empty(features, np.int16),
        np.zeros(1, _USED),
        np.zeros(games, np.int64),
    )


@compiled
def drop_hopeless(scoring: Scoring) -> None:
    """Most candidates are hardly ever drawn, yet would cost the learner as much as the rest."""
    floor, kept = scoring.logits[best_of(scoring.logits, scoring.count)] - _HOPELESS, 0
    for index in range(scoring.count):
        if not scoring.logits[index] < floor:
            if kept < index:
                scoring.candidates[kept] = scoring.candidates[index]
                scoring.logits[kept] = scoring.logits[index]
                assign(scoring.features[kept], scoring.features[index], ACT_FEATURES)
            kept += 1
    scoring.count = kept


@compiled
def draw_choice(scoring: Scoring, stream: Array) -> tuple[int, float]:
    """A candidate drawn from the policy, and the log of its probability."""
    normaliser = log_sum_exp(scoring.logits, scoring.count)
    left, choice = fraction(stream, 0), best_of(scoring.logits, scoring.count)
    for index in range(scoring.count):
        left -= np.exp(scoring.logits[index] - normaliser)
        if left < 0:
            choice = index
            break
    return choice, scoring.logits[choice] - normaliser


@compiled
def note_decision(
    notes: Notes, game: int, view: View, scoring: Scoring, choice: int, log_prob: float
) -> None:
    used = notes.used[0]
    decision = notes.decisions[used.decisions]
    overwrite(decision.situation, scoring.situation)
    overwrite(decision.forecast, scoring.forecast)
    decision.game, decision.first, decision.count = game, used.features, scoring.count
    decision.choice, decision.log_prob = choice, log_prob
    decision.best_log_prob = log_prob - scoring.logits[choice]  # the best logit is 0 by now
    for index in range(scoring.count):
        assign(notes.features[used.features + index], scoring.features[index], ACT_FEATURES)
        notes.action_ids[used.features + index] = next_action(view, scoring.candidates[index] + 0)
    used.decisions += 1
    used.features += scoring.count
    if scoring.candidates[choice] >= ACTIONS:
        notes.intentions[game] = scoring.candidates[choice]


@compiled
def note_opinion(notes: Notes, row: int, view: View, scoring: Scoring) -> None:
    opinion, normaliser = notes.opinions[row], log_sum_exp(scoring.logits, scoring.count)
    for index in range(scoring.count):
        action = next_action(view, scoring.candidates[index] + 0)
        opinion.probabilities[action] += np.exp(scoring.logits[index] - normaliser)
    assign(opinion.win_chances, scoring.forecast.win_chances, SEATS)


@kernel
def decide(
    views: Array,
    masks: Array,
    houses: Array,
    rows: Array,
    weights: Weights,
    temperature: float,
    stream: Array,
    scorings: Array,
    notes: Notes,
    actions: Array,
) -> int:
    """Choose for these rows. Returns a row whose view is impossible, or -1."""
    scoring, is_training = scorings[0], len(notes.decisions) > 0
    for row in rows:
        view = views[row]
        if is_training and cards_drafted(view):
            actions[row] = next_action(view, notes.intentions[row])
            continue
        list_choices(view, masks[row], houses[row], weights, scoring)
        choice, waits = 0, scoring.count == 0
        if waits:
            scoring.count, scoring.candidates[0] = 1, FIRST_ID[Kind.END]
        if scoring.count > 1 or waits or len(notes.opinions):
            if not score_candidates(view, houses[row], weights, scoring):
                return int(row)
            if len(notes.opinions):
                note_opinion(notes, row, view, scoring)
            if is_training:
                drop_hopeless(scoring)
            choice = best_of(scoring.logits, scoring.count)
            if temperature > 0:
                top = scoring.logits[choice]
                for index in range(scoring.count):
                    scoring.logits[index] = (scoring.logits[index] - top) / temperature
                choice, log_prob = draw_choice(scoring, stream)
                if is_training:
                    note_decision(notes, row, view, scoring, choice, log_prob)
        actions[row] = next_action(view, scoring.candidates[choice] + 0)
    return -1


@kernel
def find_favourites(
    seen: _Arrays, rows: Array, weights: Weights, scorings: Array, found: _Arrays
) -> int:
    """Fills in as many moves as `plans` has room for. Returns an impossible row, or -1."""
    views, masks, houses = seen
    plans, logits, win_chances = found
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
