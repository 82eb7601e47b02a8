"""A scripted player: it scores each action by rules of thumb, and takes the best."""

import numpy as np

from katan_env.internal import engine
from katan_env.internal.compiler import compiled, kernel, zeros
from katan_env.internal.engine import ACTIONS, KIND_OF, PIPS, RESOURCES, Item, Kind, Phase, State
from katan_env.support import Array

from ..agent import BatchAgent
from ..features import survey as surveying
from ..features.candidates import hand_size, list_candidates, offer_terms, rival_in, write_change
from ..features.survey import ITEMS, Survey, best_site, roads_beyond, shortfall, site_worth

# Doing nothing (end, roll, decline, withdraw) scores 0, so whatever scores more is worth doing.
_NEVER = -1.0
_CITY, _SETTLEMENT, _CARD_PLAY, _ROAD, _BUY, _OFFER, _BANK = 300, 300, 200, 100, 50, 20, 10


class GreedyAgent(BatchAgent):
    """Places by production, builds what it can, and trades towards its next build."""

    def choose(self, views: Array, masks: Array, houses: Array, rows: Array, actions: Array) -> int:
        return _choose(views, masks, houses, rows, self._stream, actions)


@compiled
def wants_road(state: State, survey: Survey) -> bool:
    in_reach = (survey.reach[0, 1] | survey.reach[0, 2]) & ~state.crowded_corners
    return in_reach != 0 and not survey.reach[0, 0] & ~state.crowded_corners


@compiled
def hand_worth(state: State, survey: Survey, hand: Array) -> float:
    """How near a hand is to its most useful builds."""
    best = rest = 0.0
    for item in range(ITEMS):
        if not survey.has_use[0, item] or (item == Item.ROAD and not wants_road(state, survey)):
            continue
        short, _, wait = shortfall(state, survey, 0, hand, item)
        prize = 4.0 if item == Item.CITY or item == Item.SETTLEMENT else 1.5
        worth = prize / (1 + 0.5 * short + 0.1 * wait)
        best, rest = max(best, worth), rest + worth
    return best + 0.2 * rest


@compiled
def score_road(state: State, survey: Survey, edge: int) -> float:
    tip, next_, beyond = roads_beyond(state, survey, edge)
    site_ahead = max(
        best_site(state, survey, tip)[1],
        0.6 * best_site(state, survey, next_)[1],
        0.3 * best_site(state, survey, beyond)[1],
    )
    length, to_beat = engine.length_with_road(state, 0, edge), engine.road_to_beat(state, 0)
    is_racing = length > state.road_lengths[0] and to_beat - 1 <= length <= to_beat + 1
    takes_award = is_racing and length > to_beat and state.longest_road != 0
    if state.phase != Phase.MAIN or takes_award or (site_ahead and wants_road(state, survey)):
        return _ROAD + site_ahead + 20 * takes_award + is_racing
    has_spare = hand_size(survey.hands[0]) > state.options.hand_limit
    pays_twice = True
    for resource in range(RESOURCES):
        pays_twice &= survey.hands[0, resource] >= 2 * state.costs[Item.ROAD, resource]
    has_spare |= pays_twice
    has_spare |= not survey.has_use[0, Item.SETTLEMENT]
    return 1 + 0.1 * site_ahead + is_racing if has_spare and (site_ahead or is_racing) else _NEVER


@compiled
def score_robber(state: State, survey: Survey, hex_: int) -> float:
    pips = PIPS[state.board.numbers[hex_]]
    harm = -20.0 * (pips + 1) * engine.hex_yield(state, 0, hex_)
    for seat in range(1, state.options.players):
        cards = engine.hex_yield(state, seat, hex_)
        if engine.are_allies(state, seat, 0):
            harm -= 20.0 * (pips + 1) * cards
            continue
        harm += pips * cards * (1 + 0.3 * engine.public_points(state, seat))
        harm += 3.0 if cards and hand_size(survey.hands[seat]) else 0.0
    return harm


@compiled
def score_exchange(state: State, survey: Survey, kind: int, argument: int, now: float) -> float:
    """Actions that only change the hand. `now` is the worth of the hand as it is."""
    hand = zeros(RESOURCES, np.float32)
    write_change(state, survey, kind, argument, hand)
    cards = hand_size(hand)
    for resource in range(RESOURCES):
        hand[resource] += survey.hands[0, resource]
    gain = hand_worth(state, survey, hand) - now
    rival = rival_in(state, kind, argument)
    if kind == Kind.DISCARD:
        return gain + 0.01 * hand[argument]
    if kind == Kind.STEAL:
        is_partner = engine.are_allies(state, rival, 0)
        return _NEVER if is_partner else gain + engine.public_points(state, rival)
    if kind == Kind.PLENTY:
        return _CARD_PLAY + gain
    if kind == Kind.MONOPOLY:
        return _CARD_PLAY + gain + cards if cards >= 3 else _NEVER
    if kind == Kind.BANK:
        is_over_limit = hand_size(survey.hands[0]) > state.options.hand_limit
        return _BANK + gain if gain > (0.0 if is_over_limit else 0.5) else _NEVER
    is_near_win = engine.public_points(state, rival) >= state.options.points_to_win - 2
    if is_near_win and not engine.are_allies(state, rival, 0):
        return _NEVER
    gain += 0.25 * min(cards, 0.0)
    if kind != Kind.OFFER:
        return _OFFER + gain if gain > 0.05 else _NEVER
    _, give, asked, ask = offer_terms(argument)
    is_promising = asked == 1 and gain > 0.2 and not state.offered[give, ask]
    return _OFFER - (rival != 0) * _BANK + gain if is_promising else _NEVER


@compiled
def score(state: State, survey: Survey, action: int, now: float) -> float:
    kind, argument = KIND_OF[action], engine.ARGUMENT_OF[action]
    if kind == Kind.SETTLEMENT:
        return _SETTLEMENT + site_worth(state, survey, argument)
    if kind == Kind.CITY:
        return _CITY + survey.corner_totals[argument] + 1.0
    if kind == Kind.ROAD:
        return score_road(state, survey, argument)
    if kind == Kind.ROBBER:
        return score_robber(state, survey, argument)
    if kind == Kind.KNIGHT:
        is_due = survey.blocked[0] > 0 or state.dice > 0
        return _CARD_PLAY - 1.0 if is_due else _NEVER
    if kind == Kind.ROAD_BUILDING:
        return _CARD_PLAY if state.dice else _NEVER
    if kind == Kind.BUY:
        short, _, _ = shortfall(state, survey, 0, survey.hands[0], Item.CITY)
        is_saving = survey.has_use[0, Item.CITY] and short <= 1
        is_safe = hand_size(survey.hands[0]) <= state.options.hand_limit
        return _NEVER if is_saving and is_safe else _BUY
    if kind == Kind.END or kind == Kind.ROLL or kind == Kind.DECLINE or kind == Kind.WITHDRAW:
        return 0.0
    if state.phase == Phase.ROLL:
        return _NEVER
    return score_exchange(state, survey, kind, argument, now)


@kernel
def _choose(
    views: Array, masks: Array, houses: Array, rows: Array, stream: Array, actions: Array
) -> int:
    state, survey = zeros(1, engine.STATE)[0], zeros(1, surveying.SURVEY)[0]
    candidates = zeros(ACTIONS, np.int16)
    for row in rows:
        count = list_candidates(views[row], masks[row], candidates)
        actions[row] = candidates[0]
        if count == 1:
            continue
        if count == 0 or not engine.rebuild(views[row], houses[row], state):
            return int(row)
        surveying.take_survey(views[row], state, survey)
        now, best = hand_worth(state, survey, survey.hands[0]), -np.inf
        for index in range(count):
            value = score(state, survey, candidates[index], now) + 1e-4 * engine.fraction(stream, 0)
            if value > best:
                actions[row], best = candidates[index], value
    return -1
