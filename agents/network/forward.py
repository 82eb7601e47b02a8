"""The forward pass, from an observation to a chosen action. ppo/model.py is the same in torch."""

from enum import IntEnum
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from katan_env.belief import rebuild
from katan_env.engine.chance import fraction
from katan_env.engine.compiler import compiled, kernel
from katan_env.engine.components import SEATS
from katan_env.engine.intrinsics import clear, overwrite, zeros
from katan_env.engine.moves import ACTIONS
from katan_env.engine.state import STATE
from katan_env.engine.topology import Array
from katan_env.layout import View

from ..effects import list_candidates
from ..survey import SURVEY, take_survey
from .consequences import write_action
from .layers import add_layer, assign
from .situation import write_seat, write_table
from .slots import ACT_FEATURES, SEAT_FEATURES, TABLE_FEATURES
from .weights import JUDGE_WIDTH, MAX_WIDTH, Weights

Thought: TypeAlias = Any  # one record of THOUGHT

SITUATION = np.dtype([("seats", "i1", (SEATS, SEAT_FEATURES)), ("table", "i1", TABLE_FEATURES)])
# By seat, counted from the observer: the chance of winning, then final points over those needed.
OUTLOOK = (2, SEATS)
THOUGHT = np.dtype(
    [
        ("situation", SITUATION),
        ("outlook", "f4", OUTLOOK),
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
        ("outlook", "f4", OUTLOOK),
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
def think(view: View, weights: Weights, thought: Thought) -> bool:
    """Fill in the outlook and each listed candidate's logit; false for an impossible view."""
    state, survey = zeros(1, STATE)[0], zeros(1, SURVEY)[0]
    if not rebuild(view, state):
        return False
    take_survey(view, state, survey)
    clear(thought.situation)
    write_table(view, state, survey, thought.situation.table)
    for seat in range(state.options.players):
        write_seat(view, state, survey, seat, thought.situation.seats[seat])
    for index in range(thought.count):
        row = thought.features[index]
        for slot in range(ACT_FEATURES):
            row[slot] = 0
        write_action(view, state, survey, thought.candidates[index], row)
    run_layers(weights, state.options.players, thought)
    return True


@compiled
def run_layers(weights: Weights, players: int, thought: Thought) -> None:
    width, half, head = weights.seat.shape[1], weights.summary.shape[1], weights.action.shape[1]
    table, pool = zeros(MAX_WIDTH, np.float32), zeros(MAX_WIDTH, np.float32)
    hidden, query = zeros(MAX_WIDTH, np.float32), zeros(_WIDEST_INPUT, np.float32)
    joined = zeros(_WIDEST_INPUT, np.float32)  # the observer's embedding, then each summary

    assign(table, weights.table_bias, width)
    add_layer(weights.table, thought.situation.table, table)
    for seat in range(players):
        assign(hidden, table, width)
        add_layer(weights.seat, thought.situation.seats[seat], hidden)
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
    write_outlook(weights, players, joined[width:], thought.outlook)
    if thought.count == 0:
        return

    assign(hidden, weights.context_bias, width)
    add_layer(weights.context, joined, hidden)
    assign(query, weights.query_bias, head + JUDGE_WIDTH)
    add_layer(weights.query, hidden, query)
    judged, question = zeros(JUDGE_WIDTH, np.float32), query[head:]
    for index in range(thought.count):
        assign(hidden, query, head)
        add_layer(weights.action, thought.features[index], hidden)
        assign(judged, weights.judge_bias, JUDGE_WIDTH)
        add_layer(weights.judge, hidden, judged)
        logit = np.float32(0)
        for unit in range(JUDGE_WIDTH):
            logit += max(judged[unit], np.float32(0)) * question[unit]
        thought.logits[index] = logit


@compiled
def write_outlook(weights: Weights, players: int, summaries: Array, outlook: Array) -> None:
    half = len(weights.outcome)
    for seat in range(SEATS):
        win, points = weights.outcome_bias[0], weights.outcome_bias[1]
        summary = summaries[seat * half :]
        for unit in range(half):
            active = max(summary[unit], np.float32(0))
            win += active * weights.outcome[unit, 0]
            points += active * weights.outcome[unit, 1]
        outlook[0, seat], outlook[1, seat] = win, points * (seat < players)
    normaliser = log_sum_exp(outlook[0], players)
    for seat in range(SEATS):
        outlook[0, seat] = np.exp(outlook[0, seat] - normaliser) if seat < players else 0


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
def drop_hopeless(thought: Thought) -> None:
    """Most candidates are hardly ever drawn, yet would cost the learner as much as the rest."""
    floor, kept = thought.logits[best_of(thought.logits, thought.count)] - _HOPELESS, 0
    for index in range(thought.count):
        if not thought.logits[index] < floor:
            if kept < index:
                thought.candidates[kept], thought.logits[kept] = (
                    thought.candidates[index],
                    thought.logits[index],
                )
                assign(thought.features[kept], thought.features[index], ACT_FEATURES)
            kept += 1
    thought.count = kept


@compiled
def draw_choice(thought: Thought, stream: Array) -> tuple[int, float]:
    """A candidate drawn from the policy, and the log of its chance."""
    normaliser = log_sum_exp(thought.logits, thought.count)
    left, choice = fraction(stream, 0), best_of(thought.logits, thought.count)
    for index in range(thought.count):
        left -= np.exp(thought.logits[index] - normaliser)
        if left < 0:
            choice = index
            break
    return choice, thought.logits[choice] - normaliser


@compiled
def keep(log: Log, row: int, thought: Thought, choice: int, log_chance: float) -> None:
    decision, first = log.decisions[log.used[0]], log.used[1]
    overwrite(decision.situation, thought.situation)
    for seat in range(SEATS):
        decision.outlook[0, seat] = thought.outlook[0, seat]
        decision.outlook[1, seat] = thought.outlook[1, seat]
    decision.first, decision.count = first, thought.count
    decision.choice, decision.log_chance = choice, log_chance
    for index in range(thought.count):
        assign(log.features[first + index], thought.features[index], ACT_FEATURES)
    log.places[row] = log.used[0]
    log.used[0] += 1
    log.used[1] += thought.count


class Mode(IntEnum):
    BEST = 0
    SAMPLE = 1
    ANALYSE = 2  # as BEST, but think even where there is nothing to choose


@kernel
def decide(
    views: Array,
    masks: Array,
    rows: Array,
    weights: Weights,
    mode: int,
    stream: Array,
    thoughts: Array,
    log: Log,
    actions: Array,
) -> int:
    """Choose for these rows. Returns a row whose view is impossible, or -1."""
    thought = thoughts[0]
    for row in rows:
        thought.count = list_candidates(views[row], masks[row], thought.candidates)
        choice = 0
        if thought.count > 1 or mode == Mode.ANALYSE:
            if not think(views[row], weights, thought):
                return int(row)
            if mode == Mode.SAMPLE:
                drop_hopeless(thought)
                choice, log_chance = draw_choice(thought, stream)
                if len(log.decisions):
                    keep(log, row, thought, choice, log_chance)
            else:
                choice = best_of(thought.logits, thought.count)
        actions[row] = thought.candidates[choice]
    return -1
