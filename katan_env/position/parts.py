"""Reading the parts of a position: what the players own and know, and how far the turn has come."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..engine import components
from ..engine.action_ids import compose
from ..engine.bits import members
from ..engine.components import BANK_SUPPLY, CITY_SUPPLY, NOBODY, PIPS, ROAD_SUPPLY, Card
from ..engine.house import LARGEST_DECK, House
from ..engine.island import island_of
from ..engine.rules.dice import OUTCOMES
from ..engine.state import UNKNOWN_ROLL, UNLIMITED_OFFERS, Phase, State
from ..engine.topology import CORNER_NEIGHBOURS, CORNERS, EDGE_CORNERS
from ..support import Array, InvalidPosition, checks
from ..text import vocabulary
from ..text.checked_play import play_move, read_text
from ..text.house_rules import deck_in
from ..text.notation import Move
from ..text.vocabulary import CARD_NAMES, RESOURCE_NAMES, read_counts, read_list, read_mapping

_PLAYER_KEYS = ("settlements", "cities", "roads", "hand", "cards", "knights", "played", "discards")
_SETUP = (Phase.SETUP, Phase.SETUP_ROAD)
_BEFORE_THE_ROLL = (*_SETUP, Phase.ROLL)
_AFTER_THE_ROLL = (Phase.DISCARD, Phase.MAIN, Phase.ANSWER, Phase.CHOOSE)
_MOST_OFFERS = UNLIMITED_OFFERS - 1


def read_players(state: State, players: Sequence[Any]) -> None:
    state["road_owners"] = NOBODY
    for seat, given in enumerate(players):
        player = read_mapping(f"player {seat}", given, _PLAYER_KEYS)
        _read_pieces(state, seat, player)
        _read_cards(state, seat, player)
    for name, held in zip(RESOURCE_NAMES, state["hands"].sum(axis=0), strict=True):
        if held > BANK_SUPPLY:
            raise InvalidPosition(f"the players hold {held} {name}, but the game has {BANK_SUPPLY}")
    drawn = (state["cards"] + state["played"]).sum(axis=0)
    for name, count, supply in zip(CARD_NAMES, drawn, deck_in(state["house"]), strict=True):
        if count > supply:
            raise InvalidPosition(f"{count} {name} cards are drawn, but the deck has {supply}")


def _read_pieces(state: State, seat: int, player: dict[str, Any]) -> None:
    island = island_of(state)
    for kind, supply in (("settlements", components.SETTLEMENT_SUPPLY), ("cities", CITY_SUPPLY)):
        for given in read_list(f"player {seat}'s {kind}", player.get(kind, ()), 0, supply):
            corner = checks.integer("a corner", given, 0, CORNERS - 1)
            if corner not in island.corners:
                raise InvalidPosition(f"corner {corner} has a building, but is out at sea")
            occupied = members(state["occupied_corners"])
            if corner in occupied:
                raise InvalidPosition(f"corner {corner} has two buildings")
            for neighbour in set(CORNER_NEIGHBOURS[corner].tolist()) & set(occupied):
                raise InvalidPosition(
                    f"the buildings on neighbouring corners {neighbour} and {corner} "
                    "break the distance rule"
                )
            state[kind][seat] |= 1 << corner
            state["occupied_corners"] |= 1 << corner
    for name in read_list(f"player {seat}'s roads", player.get("roads", ()), 0, ROAD_SUPPLY):
        if (edge := vocabulary.read_edge(name)) not in island.edges:
            raise InvalidPosition(
                f"edge {vocabulary.EDGE_NAMES[edge]} has a road, but is out at sea"
            )
        if state["road_owners"][edge] != NOBODY:
            raise InvalidPosition(f"edge {vocabulary.EDGE_NAMES[edge]} has two roads")
        state["road_owners"][edge] = seat


def _read_cards(state: State, seat: int, player: dict[str, Any]) -> None:
    whose = f"player {seat}'s"
    hand = read_counts(f"{whose} hand", player.get("hand", {}), RESOURCE_NAMES, BANK_SUPPLY)
    cards = read_counts(f"{whose} cards", player.get("cards", {}), CARD_NAMES, LARGEST_DECK)
    played = read_counts(f"{whose} played", player.get("played", {}), CARD_NAMES, LARGEST_DECK)
    if played[Card.KNIGHT] or played[Card.VICTORY_POINT]:
        raise InvalidPosition(f"{whose} played lists progress cards only; knights has its own key")
    knights = player.get("knights", 0)
    played[Card.KNIGHT] = checks.integer(f"{whose} knights", knights, 0, LARGEST_DECK)
    discards = checks.integer(f"{whose} discards", player.get("discards", 0), 0, int(hand.sum()))
    state["hands"][seat], state["cards"][seat], state["played"][seat] = hand, cards, played
    state["discards"][seat] = discards


def read_card_counts(state: State, entries: object) -> None:
    """Without entries, every observer starts from the hand sizes and the bank."""
    players, hands = int(state["options"]["players"]), state["hands"]
    if entries is None:
        for observer in range(players):
            for seat in set(range(players)) - {observer}:
                state["slack_below"][observer, seat] = hands[seat]
                state["slack_above"][observer, seat] = BANK_SUPPLY - hands[seat]
        return
    for given in read_list("card_counts", entries, 0, players * (players - 1)):
        entry = read_mapping("a card count", given, ("observer", "seat", "at_least", "at_most"))
        observer = checks.integer("a card count's observer", entry.get("observer"), 0, players - 1)
        seat = checks.integer("a card count's seat", entry.get("seat"), 0, players - 1)
        low = read_counts("at_least", entry.get("at_least", {}), RESOURCE_NAMES, BANK_SUPPLY)
        high = read_counts("at_most", entry.get("at_most", {}), RESOURCE_NAMES, BANK_SUPPLY)
        if observer == seat:
            raise InvalidPosition(f"seat {seat} knows its own hand, and needs no card count of it")
        if (low > hands[seat]).any() or (high < hands[seat]).any():
            raise InvalidPosition(f"seat {observer}'s card count excludes seat {seat}'s true hand")
        state["slack_below"][observer, seat] = hands[seat] - low
        state["slack_above"][observer, seat] = high - hands[seat]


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
    clockwise = [(int(state["active"]) + steps) % players for steps in range(players)]
    owing = [seat for seat in clockwise if state["discards"][seat]]
    if bool(owing) != (phase == Phase.DISCARD):
        raise InvalidPosition("discards are owed in phase discard, and in no other")
    state["actor"] = (owing or clockwise)[0]
    state["phase"] = Phase.MAIN if phase in (Phase.ANSWER, Phase.CHOOSE, Phase.OVER) else phase
    owed = (1, 2) if phase == Phase.FREE_ROADS else (0, 0)
    what = f"free_roads in phase {vocabulary.PHASE_NAMES[phase]}"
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
        raise InvalidPosition(f"phase {vocabulary.PHASE_NAMES[phase]} comes {when} the roll")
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
