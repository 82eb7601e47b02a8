"""The forward pass, from an observation to a logit for each candidate."""

from typing import Any, TypeAlias

import numpy as np

from katan_env.internal.compiler import compiled, zeros
from katan_env.internal.engine import HOUSE_SIZE, SEATS, State, View
from katan_env.support import Array

from ...features import extractor
from ...features.candidates import CANDIDATES
from ...features.extractor import SITUATION, WORKSPACE, describe_candidate, describe_position
from ...features.schema import ACT_FEATURES, SEAT_FEATURES
from .layers import add_layer, assign
from .weights import JUDGE_WIDTH, MAX_WIDTH, Weights

Scoring: TypeAlias = Any  # one record of SCORING

# By seat, counted from the observer. The bonus is what training pays besides the win: unless the
# user gave a reward function, final points as a share of those needed.
FORECAST = np.dtype([("win_chances", "f4", SEATS), ("bonuses", "f4", SEATS)])
SCORING = np.dtype(
    [
        ("situation", SITUATION),
        ("forecast", FORECAST),
        ("count", "i8"),
        ("candidates", "i2", CANDIDATES),
        ("logits", "f4", CANDIDATES),
        ("features", "i1", (CANDIDATES, ACT_FEATURES)),
    ],
    align=True,
)
_WIDEST_INPUT = 3 * MAX_WIDTH
_HOUSE_INPUTS = 2 * HOUSE_SIZE


@compiled
def features_version(weights: Weights) -> int:
    return 1 + (len(weights.refine) > 0) + (len(weights.seat) == SEAT_FEATURES)


@compiled
def list_choices(view: View, mask: Array, house: Array, weights: Weights, scoring: Scoring) -> None:
    version = features_version(weights)
    scoring.count = extractor.find_candidates(view, mask, house, version, scoring.candidates)


@compiled
def score_candidates(view: View, house: Array, weights: Weights, scoring: Scoring) -> bool:
    """Fill in the forecast and each listed candidate's logit; false for an impossible view."""
    workspace, version = zeros(1, WORKSPACE)[0], features_version(weights)
    if not describe_position(view, house, version, workspace, scoring.situation):
        return False
    joined = zeros(_WIDEST_INPUT, np.float32)
    read_seats(weights, workspace.state, scoring, joined)
    chances = scoring.forecast.win_chances
    for index in range(scoring.count):
        candidate = scoring.candidates[index] + 0
        describe_candidate(view, version, workspace, chances, candidate, scoring.features[index])
    if scoring.count:
        judge_candidates(weights, joined, scoring)
    return True


@compiled
def read_seats(weights: Weights, state: State, scoring: Scoring, joined: Array) -> None:
    """Write the forecast, and into `joined` the observer's embedding, then each seat's summary."""
    width, half = weights.seat.shape[1], weights.summary.shape[1]
    players = state.options.players + 0
    table, pool = zeros(MAX_WIDTH, np.float32), zeros(MAX_WIDTH, np.float32)
    hidden, rough = zeros(MAX_WIDTH, np.float32), zeros(MAX_WIDTH, np.float32)
    assign(table, weights.table_bias, width)
    add_layer(weights.table, scoring.situation.table, table)
    if state.has_house:
        add_house(weights, state.house, table)
    for seat in range(players):
        assign(hidden, table, width)
        add_layer(weights.seat, scoring.situation.seats[seat], hidden)
        if len(weights.refine):
            assign(rough, hidden, width)
            add_layer(weights.refine, rough, hidden)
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


@compiled
def add_house(weights: Weights, house: Array, sums: Array) -> None:
    """As `HouseInput` does. A layer drops negative inputs, so those have rows of their own."""
    inputs = zeros(_HOUSE_INPUTS, np.float32)
    for column in range(HOUSE_SIZE):
        root = np.sqrt(np.float32(abs(house[column])))
        inputs[column + HOUSE_SIZE * (house[column] < 0)] = root * np.float32(0.5)
    add_layer(weights.house_input, inputs, sums)


@compiled
def judge_candidates(weights: Weights, joined: Array, scoring: Scoring) -> None:
    width, head = weights.seat.shape[1], weights.action.shape[1]
    hidden, query = zeros(MAX_WIDTH, np.float32), zeros(_WIDEST_INPUT, np.float32)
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
def write_forecast(weights: Weights, players: int, summaries: Array, forecast: Any) -> None:
    half = len(weights.outcome)
    for seat in range(SEATS):
        win, bonus = weights.outcome_bias[0], weights.outcome_bias[1]
        summary = summaries[seat * half :]
        for unit in range(half):
            active = max(summary[unit], np.float32(0))
            win += active * weights.outcome[unit, 0]
            bonus += active * weights.outcome[unit, 1]
        forecast.win_chances[seat], forecast.bonuses[seat] = win, bonus * (seat < players)
    normaliser = log_sum_exp(forecast.win_chances, players)
    for seat in range(SEATS):
        forecast.win_chances[seat] = (
            np.exp(forecast.win_chances[seat] - normaliser) if seat < players else 0
        )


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
