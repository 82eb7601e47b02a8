"""The forward pass, from an observation to a chosen action. model.py is the same in torch."""

from enum import IntEnum
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from katan_env.internal.engine import (
    ACTIONS,
    SEATS,
    STATE,
    View,
    clear,
    compiled,
    fraction,
    kernel,
    overwrite,
    rebuild,
    zeros,
)
from katan_env.support.arrays import Array

from ...features.actions import write_action
from ...features.candidates import list_candidates
from ...features.schema import ACT_FEATURES, SEAT_FEATURES, TABLE_FEATURES
from ...features.seats import write_seat, write_table
from ...features.survey import SURVEY, take_survey
from .layers import add_layer, assign
from .weights import JUDGE_WIDTH, MAX_WIDTH, Weights

Scoring: TypeAlias = Any  # one record of SCORING

SITUATION = np.dtype([("seats", "i1", (SEATS, SEAT_FEATURES)), ("table", "i1", TABLE_FEATURES)])
# By seat, counted from the observer: the chance of winning, then final points over those needed.
FORECAST = (2, SEATS)
SCORING = np.dtype(
    [
        ("situation", SITUATION),
        ("forecast", "f4", FORECAST),
        ("count", "i8"),
        ("candidates", "i2", ACTIONS),
        ("logits", "f4", ACTIONS),
        ("features", "i1", (ACTIONS, ACT_FEATURES)),
    ],
    align=True,
)
DECISION = np.dtype(
    [
        ("situation", SITUATION),
        ("forecast", "f4", FORECAST),
        ("log_chance", "f4"),
        ("first", "i4"),  # its first row of action features
        ("count", "i2"),
        ("choice", "i2"),  # among its candidates
    ],
    align=True,
)
_HOPELESS = 7.0  # logits below the best, which is about a thousand times less likely
_WIDEST_INPUT = 3 * MAX_WIDTH


class Log(NamedTuple):
    """Where `decide` keeps decisions for training. Empty arrays keep nothing."""

    used: Array  # decisions, then rows of features
    decisions: Array
    features: Array
    places: Array  # for each row of the batch, the decision kept, if any


def no_log() -> Log:
    decisions, features = np.zeros(0, DECISION), np.zeros((0, ACT_FEATURES), np.int8)
    return Log(np.zeros(2, np.int64), decisions, features, np.zeros(0, np.int64))


@compiled
def score_candidates(view: View, weights: Weights, scoring: Scoring) -> bool:
    """Fill in the forecast and each listed candidate's logit; false for an impossible view."""
    state, survey = zeros(1, STATE)[0], zeros(1, SURVEY)[0]
    if not rebuild(view, state):
        return False
    take_survey(view, state, survey)
    clear(scoring.situation)
    write_table(view, state, survey, scoring.situation.table)
    for seat in range(state.options.players):
        write_seat(view, state, survey, seat, scoring.situation.seats[seat])
    for index in range(scoring.count):
        row = scoring.features[index]
        for slot in range(ACT_FEATURES):
            row[slot] = 0
        write_action(view, state, survey, scoring.candidates[index], row)
    run_layers(weights, state.options.players, scoring)
    return True


@compiled
def run_layers(weights: Weights, players: int, scoring: Scoring) -> None:
    width, half, head = weights.seat.shape[1], weights.summary.shape[1], weights.action.shape[1]
    table, pool = zeros(MAX_WIDTH, np.float32), zeros(MAX_WIDTH, np.float32)
    hidden, query = zeros(MAX_WIDTH, np.float32), zeros(_WIDEST_INPUT, np.float32)
    joined = zeros(_WIDEST_INPUT, np.float32)  # the observer's embedding, then each summary

    assign(table, weights.table_bias, width)
    add_layer(weights.table, scoring.situation.table, table)
    for seat in range(players):
        assign(hidden, table, width)
        add_layer(weights.seat, scoring.situation.seats[seat], hidden)
        add_layer(weights.summary, hidden, joined[width + seat * half :])
        for unit in range(width):
            pool[unit] += max(hidden[unit], np.float32(0)) * np.float32(1 / SEATS)
        if seat == 0:
            assign(joined, hidden, width)
    assign(hidden, weights.pooled_bias, half)
    add_layer(weights.pooled, pool, hidden)
    for seat in range(players):
        summary = joined[width + seat * half :]
        for unit in range(half):
            summary[unit] += hidden[unit]
    write_forecast(weights, players, joined[width:], scoring.forecast)
    if scoring.count == 0:
        return

    assign(hidden, weights.context_bias, width)
    add_layer(weights.context, joined, hidden)
    assign(query, weights.query_bias, head + JUDGE_WIDTH)
    add_layer(weights.query, hidden, query)
    judged, question = zeros(JUDGE_WIDTH, np.float32), query[head:]
    for index in range(scoring.count):
        assign(hidden, query, head)
        add_layer(weights.action, scoring.features[index], hidden)
        assign(judged, weights.judge_bias, JUDGE_WIDTH)
        add_layer(weights.judge, hidden, judged)
        logit = np.float32(0)
        for unit in range(JUDGE_WIDTH):
            logit += max(judged[unit], np.float32(0)) * question[unit]
        scoring.logits[index] = logit


@compiled
def write_forecast(weights: Weights, players: int, summaries: Array, forecast: Array) -> None:
    half = len(weights.outcome)
    for seat in range(SEATS):
        win, points = weights.outcome_bias[0], weights.outcome_bias[1]
        summary = summaries[seat * half :]
        for unit in range(half):
            active = max(summary[unit], np.float32(0))
            win += active * weights.outcome[unit, 0]
            points += active * weights.outcome[unit, 1]
        forecast[0, seat], forecast[1, seat] = win, points * (seat < players)
    normaliser = log_sum_exp(forecast[0], players)
    for seat in range(SEATS):
        forecast[0, seat] = np.exp(forecast[0, seat] - normaliser) if seat < players else 0


@compiled
def log_sum_exp(logits: Array, count: int) -> float:
    top, mass = logits[best_of(logits, count)], 0.0
    for index in range(count):
        mass += np.exp(logits[index] - top)
    return float(top + np.log(mass))


@compiled
def best_of(logits: Array, count: int) -> int:
    best = 0
    for index in range(1, count):
        best = index if logits[index] > logits[best] else best
    return best


@compiled
def drop_hopeless(scoring: Scoring) -> None:
    """Most candidates are hardly ever drawn, yet would cost the learner as much as the rest."""
    floor, kept = scoring.logits[best_of(scoring.logits, scoring.count)] - _HOPELESS, 0
    for index in range(scoring.count):
        if not scoring.logits[index] < floor:
            if kept < index:
                scoring.candidates[kept], scoring.logits[kept] = (
                    scoring.candidates[index],
                    scoring.logits[index],
                )
                assign(scoring.features[kept], scoring.features[index], ACT_FEATURES)
            kept += 1
    scoring.count = kept


@compiled
def draw_choice(scoring: Scoring, stream: Array) -> tuple[int, float]:
    """A candidate drawn from the policy, and the log of its chance."""
    normaliser = log_sum_exp(scoring.logits, scoring.count)
    left, choice = fraction(stream, 0), best_of(scoring.logits, scoring.count)
    for index in range(scoring.count):
        left -= np.exp(scoring.logits[index] - normaliser)
        if left < 0:
            choice = index
            break
    return choice, scoring.logits[choice] - normaliser


@compiled
def keep(log: Log, row: int, scoring: Scoring, choice: int, log_chance: float) -> None:
    decision, first = log.decisions[log.used[0]], log.used[1]
    overwrite(decision.situation, scoring.situation)
    for seat in range(SEATS):
        decision.forecast[0, seat] = scoring.forecast[0, seat]
        decision.forecast[1, seat] = scoring.forecast[1, seat]
    decision.first, decision.count = first, scoring.count
    decision.choice, decision.log_chance = choice, log_chance
    for index in range(scoring.count):
        assign(log.features[first + index], scoring.features[index], ACT_FEATURES)
    log.places[row] = log.used[0]
    log.used[0] += 1
    log.used[1] += scoring.count


class Mode(IntEnum):
    BEST = 0
    SAMPLE = 1
    ANALYSE = 2  # as BEST, but score even where there is nothing to choose


@kernel
def decide(
    views: Array,
    masks: Array,
    rows: Array,
    weights: Weights,
    mode: int,
    stream: Array,
    scorings: Array,
    log: Log,
    actions: Array,
) -> int:
    """Choose for these rows. Returns a row whose view is impossible, or -1."""
    scoring = scorings[0]
    for row in rows:
        scoring.count = list_candidates(views[row], masks[row], scoring.candidates)
        choice = 0
        if scoring.count > 1 or mode == Mode.ANALYSE:
            if not score_candidates(views[row], weights, scoring):
                return int(row)
            if mode == Mode.SAMPLE:
                drop_hopeless(scoring)
                choice, log_chance = draw_choice(scoring, stream)
                if len(log.decisions):
                    keep(log, row, scoring, choice, log_chance)
            else:
                choice = best_of(scoring.logits, scoring.count)
        actions[row] = scoring.candidates[choice]
    return -1
