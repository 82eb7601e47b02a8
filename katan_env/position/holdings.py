"""Reading what the players of a position own and know."""

from collections.abc import Sequence
from typing import Any

from ..engine import components
from ..engine.bits import members
from ..engine.components import BANK_SUPPLY, CITY_SUPPLY, NOBODY, ROAD_SUPPLY, Card
from ..engine.house import LARGEST_DECK
from ..engine.island import island_of
from ..engine.state import State
from ..engine.topology import CORNER_NEIGHBOURS, CORNERS
from ..support import InvalidPosition, checks
from ..text.house_rules import deck_in
from ..text.vocabulary import (
    CARD_NAMES,
    EDGE_NAMES,
    RESOURCE_NAMES,
    read_counts,
    read_edge,
    read_list,
    read_mapping,
)

_PLAYER_KEYS = ("settlements", "cities", "roads", "hand", "cards", "knights", "played", "discards")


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
        if (edge := read_edge(name)) not in island.edges:
            raise InvalidPosition(f"edge {EDGE_NAMES[edge]} has a road, but is out at sea")
        if state["road_owners"][edge] != NOBODY:
            raise InvalidPosition(f"edge {EDGE_NAMES[edge]} has two roads")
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
