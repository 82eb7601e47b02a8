"""From a state to a position."""

from typing import Any

import numpy as np

from ..engine.bits import members
from ..engine.components import NOBODY, Card
from ..engine.house import HOUSE_RULES, House
from ..engine.state import UNKNOWN_ROLL, Stance, State
from ..options import write_options
from ..text.boards import write_board
from ..text.notation import write_terms
from ..text.vocabulary import CARD_NAMES, EDGE_NAMES, PHASE_NAMES, RESOURCE_NAMES, write_counts

USUAL_VERSION = 2
_VERSION_WITH = {"custom": 3} | {name: it.about.file_version for name, it in HOUSE_RULES.items()}
POSITION_VERSION = max(_VERSION_WITH.values())


def seat_or_none(seat: Any) -> int | None:
    return None if seat == NOBODY else int(seat)


def write_position(state: State) -> dict[str, Any]:
    players = int(state["options"]["players"])
    agreed = write_options(state) | write_board(state)
    dice_left = state["house"][House.DICE_LEFT.span]
    offered = zip(RESOURCE_NAMES, state["offered"], strict=True)
    drafted = ("gives", "asks") if state["is_drafting"] else ()
    return {
        # No newer than the game needs, so that earlier releases open what they can play.
        "version": max(_VERSION_WITH.get(key, USUAL_VERSION) for key in agreed),
        **agreed,
        **({"dice_left": dice_left.tolist()} if dice_left.any() else {}),
        "robber": int(state["robber"]),
        "phase": PHASE_NAMES[state["phase"]],
        "active": int(state["active"]),
        "order": state["order"][:players].tolist(),
        "turns": int(state["turns"]),
        "longest_road": seat_or_none(state["longest_road"]),
        "largest_army": seat_or_none(state["largest_army"]),
        "players": [_write_player(state, seat) for seat in range(players)],
        "rolled": bool(state["dice"]),
        "dice": int(state["dice"]) if state["dice"] > UNKNOWN_ROLL else None,
        "card_played": bool(state["card_played"]),
        "new_cards": write_counts(state["new_cards"], CARD_NAMES),
        "free_roads": int(state["free_roads"]),
        "offers_made": int(state["offers_made"]),
        "offered": {give: write_counts(row, RESOURCE_NAMES) for give, row in offered if row.any()},
        "offer": _write_offer(state, players),
        "draft": {side: write_counts(state[f"draft_{side}"], RESOURCE_NAMES) for side in drafted},
        "card_counts": _write_card_counts(state),
    }


def _write_player(state: State, seat: int) -> dict[str, Any]:
    progress = state["played"][seat].copy()
    progress[Card.KNIGHT] = 0
    return {
        "settlements": members(state["settlements"][seat]),
        "cities": members(state["cities"][seat]),
        "roads": [EDGE_NAMES[edge] for edge in np.flatnonzero(state["road_owners"] == seat)],
        "hand": write_counts(state["hands"][seat], RESOURCE_NAMES),
        "cards": write_counts(state["cards"][seat], CARD_NAMES),
        "knights": int(state["played"][seat, Card.KNIGHT]),
        "played": write_counts(progress, CARD_NAMES),
        "discards": int(state["discards"][seat]),
    }


def _write_offer(state: State, players: int) -> list[str]:
    """The open offer and its answers so far, as the moves that made them."""
    said = []
    for steps in range(players):
        seat = (int(state["active"]) + steps) % players
        stance = int(state["stances"][seat])
        if stance in (Stance.OFFERED, Stance.COUNTERED):
            said.append(write_terms(state["gives"][seat], state["asks"][seat], steps > 0))
        elif stance != Stance.NONE:
            said.append("accept" if stance == Stance.ACCEPTED else "decline")
    return said


def _write_card_counts(state: State) -> list[dict[str, Any]]:
    hands, below, above = state["hands"], state["slack_below"], state["slack_above"]
    return [
        {
            "observer": int(observer),
            "seat": int(seat),
            "at_least": write_counts(hands[seat] - below[observer, seat], RESOURCE_NAMES),
            "at_most": write_counts(hands[seat] + above[observer, seat], RESOURCE_NAMES),
        }
        for observer, seat in np.argwhere((below | above).any(axis=2))
    ]
