"""Reading how far a position's game, and its turn, have come."""

from typing import Any

import numpy as np

from ..engine.action_ids import compose
from ..engine.bits import members
from ..engine.components import BANK_SUPPLY, NOBODY, PIPS
from ..engine.house import LARGEST_DECK, House
from ..engine.rules.dice import OUTCOMES
from ..engine.state import UNKNOWN_ROLL, UNLIMITED_OFFERS, Phase, State
from ..engine.topology import EDGE_CORNERS
from ..support import Array, InvalidPosition, checks
from ..text.checked_play import play_move, read_text
from ..text.notation import Move
from ..text.vocabulary import (
    CARD_NAMES,
    PHASE_NAMES,
    RESOURCE_NAMES,
    read_counts,
    read_list,
    read_mapping,
)

_SETUP = (Phase.SETUP, Phase.SETUP_ROAD)
_BEFORE_THE_ROLL = (*_SETUP, Phase.ROLL)
_AFTER_THE_ROLL = (Phase.DISCARD, Phase.MAIN, Phase.ANSWER, Phase.CHOOSE)
_MOST_OFFERS = UNLIMITED_OFFERS - 1


def read_turn(state: State, fields: dict[str, Any], phase: Phase) -> None:
    """Everything but an open offer, which `reopen_offer` plays once the state is complete."""
    players = int(state["options"]["players"])
    state["active"] = checks.integer("active", fields.get("active", 0), 0, players - 1)
    state["turns"] = checks.integer("turns", fields.get("turns", 0), 0, 10**9)
    state["card_played"] = checks.flag("card_played", fields.get("card_played", False))
    state["dice"] = _read_dice(fields, phase)
    _read_order(state, fields.get("order"), phase)
    if phase in _SETUP:
        _find_placement(state, phase)
    state["actor"] = _find_actor(state, phase)
    state["phase"] = phase
    if phase in (Phase.ANSWER, Phase.CHOOSE, Phase.OVER):
        state["phase"] = Phase.MAIN
    owed = (1, 2) if phase == Phase.FREE_ROADS else (0, 0)
    what = f"free_roads in phase {PHASE_NAMES[phase]}"
    state["free_roads"] = checks.integer(what, fields.get("free_roads", owed[1]), *owed)
    new_cards = read_counts("new_cards", fields.get("new_cards", {}), CARD_NAMES, LARGEST_DECK)
    if (new_cards > state["cards"][state["active"]]).any():
        raise InvalidPosition("new_cards must be among the active player's cards")
    state["new_cards"] = new_cards
    made = checks.integer("offers_made", fields.get("offers_made", 0), 0, _MOST_OFFERS)
    state["offers_made"] = max(made - bool(fields.get("offer")), 0)


def reopen_offer(states: Array, fields: dict[str, Any]) -> Array:
    """Play the open offer, its answers and any draft, so that the rules check them."""
    said = read_list("offer", fields.get("offer", ()), 0, int(states[0]["options"]["players"]))
    for text in said:
        move = read_text(states[0], text)
        if move.verb not in ("offer", "counter", "accept", "decline"):
            raise InvalidPosition(f"offer holds an offer and its answers, not {move.verb}")
        states, _ = play_move(states, move)
    draft = read_mapping("draft", fields.get("draft", {}), ("gives", "asks"))
    gives, asks = (
        read_counts(f"the draft's {side}", draft.get(side, {}), RESOURCE_NAMES, BANK_SUPPLY)
        for side in ("gives", "asks")
    )
    states, _ = play_move(states, Move("give", compose(gives, asks)[:-1]))
    for give, row in read_mapping("offered", fields.get("offered", {}), RESOURCE_NAMES).items():
        counts = read_counts("offered", row, RESOURCE_NAMES, _MOST_OFFERS)
        states[0]["offered"][RESOURCE_NAMES.index(give)] = counts
    return states


def read_dice_deck(state: State, given: object) -> None:
    """Without its cards, the deck is whole."""
    draws, left = int(state["house"][House.DICE_DECK]), PIPS[2:].tolist()
    if not draws:
        if given is not None:
            raise InvalidPosition("dice_left is given, but dice_deck is off")
        return
    if given is not None:
        counts = read_list("dice_left, for the totals 2 to 12,", given, len(left), len(left))
        left = [
            checks.integer(f"dice_left for {total}", count, 0, int(PIPS[total]))
            for total, count in enumerate(counts, 2)
        ]
    if (drawn := OUTCOMES - sum(left)) >= draws:
        raise InvalidPosition(
            f"dice_left lacks {drawn} cards, but the deck is made whole after {draws} draws"
        )
    state["house"][House.DICE_LEFT.span] = left


def _read_dice(fields: dict[str, Any], phase: Phase) -> int:
    dice = fields.get("dice")
    usual = dice is not None or phase not in _BEFORE_THE_ROLL
    rolled = checks.flag("rolled", fields.get("rolled", usual))
    if phase in (_BEFORE_THE_ROLL if rolled else _AFTER_THE_ROLL):
        when = "before" if rolled else "after"
        raise InvalidPosition(f"phase {PHASE_NAMES[phase]} comes {when} the roll")
    if dice is None:
        return UNKNOWN_ROLL if rolled else 0
    if not rolled:
        raise InvalidPosition("dice are given, but rolled is false")
    return checks.integer("dice", dice, 2, 12)


def _read_order(state: State, given: object, phase: Phase) -> None:
    players = int(state["options"]["players"])
    first = int(state["active"]) if phase in _SETUP else 0
    order = [(first + steps) % players for steps in range(players)]
    if given is not None:
        seats = read_list("order", given, players, players)
        order = [checks.integer("a seat in order", seat, 0, players - 1) for seat in seats]
        if len(set(order)) != players:
            raise InvalidPosition("order must name each seat once")
    state["order"][:players] = order
    state["placements"] = 2 * players


def _find_placement(state: State, phase: Phase) -> None:
    """During set-up, the pieces on the board say whose placement is next."""
    order = state["order"][: state["options"]["players"]].tolist()
    turns = order + order[::-1]
    placed = int((state["road_owners"] != NOBODY).sum())
    if placed >= len(turns) or state["cities"].any():
        raise InvalidPosition("the board holds more than set-up places")
    state["placements"], state["active"] = placed, turns[placed]
    for seat in order:
        settlements = set(members(state["settlements"][seat]))
        ends = EDGE_CORNERS[state["road_owners"] == seat]
        served = settlements & set(np.ravel(ends).tolist())
        waiting = phase == Phase.SETUP_ROAD and seat == turns[placed]
        if not len(ends) == len(served) == len(settlements) - waiting == turns[:placed].count(seat):
            raise InvalidPosition(f"player {seat}'s pieces do not fit the set-up order {order}")


def _find_actor(state: State, phase: Phase) -> int:
    players, active = int(state["options"]["players"]), int(state["active"])
    clockwise = [(active + steps) % players for steps in range(players)]
    owing = [seat for seat in clockwise if state["discards"][seat]]
    if bool(owing) != (phase == Phase.DISCARD):
        raise InvalidPosition("discards are owed in phase discard, and in no other")
    return owing[0] if owing else active
