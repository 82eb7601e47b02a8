"""Why a move is illegal, in words. The engine has already refused it; this only explains."""

from ..engine import components
from ..engine.action_ids import ARGUMENT_OF, KIND_OF, OFFER_GIVES, SWAPS, Kind
from ..engine.bits import members
from ..engine.components import BANK_SUPPLY, CITY_SUPPLY, DESERT, NOBODY, ROAD_SUPPLY, Card, Item
from ..engine.house import House
from ..engine.island import island_of
from ..engine.state import Phase, Stance, State
from ..engine.topology import CORNER_NEIGHBOURS, HEX_CORNERS
from ..support import Array
from .notation import OF_A_RIVAL, write_bundle
from .vocabulary import CARD_NAMES, EDGE_NAMES, RESOURCE_NAMES

CARD_PLAYS = {Kind[card.name]: card for card in Card if card != Card.VICTORY_POINT}
_PURCHASES = dict(zip((Kind.ROAD, Kind.SETTLEMENT, Kind.CITY, Kind.BUY), Item, strict=True))
_PROPOSALS = {Kind.OFFER, Kind.GIVE}
DUTIES = {
    Phase.SETUP: ("place a starting settlement", {Kind.SETTLEMENT}),
    Phase.SETUP_ROAD: ("place a starting road", {Kind.ROAD}),
    Phase.ROLL: ("roll first", {Kind.ROLL, *CARD_PLAYS}),
    Phase.DISCARD: ("discard", {Kind.DISCARD}),
    Phase.ROBBER: ("move the robber", {Kind.ROBBER}),
    Phase.STEAL: ("choose whom to rob", {Kind.STEAL}),
    Phase.MAIN: (
        "trade, build, play a card or end the turn",
        {Kind.END, Kind.BANK, *_PURCHASES, *CARD_PLAYS, *_PROPOSALS},
    ),
    Phase.FREE_ROADS: ("place a free road", {Kind.ROAD}),
    Phase.ANSWER: ("answer the offer", {Kind.ACCEPT, Kind.DECLINE, *_PROPOSALS}),
    Phase.CHOOSE: ("trade with a partner or withdraw", {Kind.TRADE, Kind.WITHDRAW}),
}


def explain(state: State, action: int) -> str:
    kind, argument = Kind(KIND_OF[action]), int(ARGUMENT_OF[action])
    if (phase := Phase(int(state["phase"]))) == Phase.OVER:
        return "the game is over"
    if state["is_drafting"]:
        return _explain_draft(state, kind, argument)
    if kind in (Kind.ROBBER, Kind.STEAL, Kind.DISCARD) and state["house"][House.NO_ROBBER]:
        return "this game has no robber"
    duty, kinds = DUTIES[phase]
    if kind not in kinds:
        return f"seat {state['actor']} must {duty}"
    if kind in OF_A_RIVAL and argument + 1 >= state["options"]["players"]:
        return "the table has no such seat"
    if kind in _PURCHASES:
        price = state["costs"][_PURCHASES[kind]]
        return _explain_purchase(state, kind, argument) or _lacks(state, price)
    if kind in CARD_PLAYS:
        return _explain_card(state, CARD_PLAYS[kind])
    if kind in (Kind.ROBBER, Kind.STEAL, Kind.DISCARD):
        return _explain_seven(state, kind, argument)
    return _explain_trade(state, kind, argument)


def _lacks(state: State, needed: Array) -> str:
    missing = (needed - state["hands"][state["actor"]]).clip(0)
    return f"seat {state['actor']} lacks {write_bundle(missing)}"


def _holds_none(state: State, resource: int) -> str:
    return f"seat {state['actor']} holds no {RESOURCE_NAMES[resource]}"


def _rival(state: State, argument: int) -> int:
    return (int(state["actor"]) + argument + 1) % int(state["options"]["players"])


def _explain_purchase(state: State, kind: Kind, place: int) -> str | None:
    """What is wrong apart from the price."""
    seat = state["actor"]
    if kind == Kind.BUY:
        return None if state["deck"].any() else "the deck is empty"
    if kind == Kind.ROAD:
        return _explain_road(state, place)
    if kind == Kind.SETTLEMENT:
        return _explain_settlement(state, place)
    if place not in members(state["settlements"][seat]):
        return f"seat {seat} has no settlement on corner {place}"
    if len(members(state["cities"][seat])) == CITY_SUPPLY:
        return f"seat {seat} has no city piece left"
    return None


def _explain_road(state: State, edge: int) -> str | None:
    seat, name = state["actor"], EDGE_NAMES[edge]
    if edge not in island_of(state).edges:
        return f"edge {name} is out at sea"
    if state["road_owners"][edge] != NOBODY:
        return f"edge {name} already has a road"
    if state["phase"] == Phase.SETUP_ROAD:
        return f"edge {name} does not touch the settlement just placed"
    if state["road_counts"][seat] == ROAD_SUPPLY:
        return f"seat {seat} has no road piece left"
    own = set(members(state["settlements"][seat] | state["cities"][seat]))
    touched = {*map(int, name.split("-"))} & {*own, *members(state["road_corners"][seat])}
    if not touched:
        return f"edge {name} touches no road or building of seat {seat}"
    if touched <= set(members(state["occupied_corners"])) - own:
        return f"a road does not continue through another player's building at {min(touched)}"
    return None


def _explain_settlement(state: State, corner: int) -> str | None:
    seat, occupied = state["actor"], members(state["occupied_corners"])
    if corner not in island_of(state).corners:
        return f"corner {corner} is out at sea"
    if corner in occupied:
        return f"corner {corner} already has a building"
    for neighbour in set(CORNER_NEIGHBOURS[corner].tolist()) & set(occupied):
        is_city = any(neighbour in members(cities) for cities in state["cities"])
        return f"corner {corner} is next to a {'city' if is_city else 'settlement'}"
    if corner not in members(state["road_corners"][seat]):
        return f"corner {corner} is not on a road of seat {seat}"
    if len(members(state["settlements"][seat])) == components.SETTLEMENT_SUPPLY:
        return f"seat {seat} has no settlement piece left"
    return None


def _explain_card(state: State, card: Card) -> str:
    held = state["cards"][state["actor"], card]
    if not held:
        return f"seat {state['actor']} has no {CARD_NAMES[card]} card"
    if state["card_played"]:
        return "only one development card may be played in a turn"
    if held == state["new_cards"][card]:
        return "a card cannot be played in the turn it is bought"
    if not state["dice"] and not state["options"]["progress_before_roll"]:
        return "only a knight may be played before the roll"
    if card == Card.ROAD_BUILDING:
        return "no road can be placed"
    return f"year of plenty takes two cards that the bank has ({write_bundle(state['bank'])})"


def _explain_seven(state: State, kind: Kind, argument: int) -> str:
    if kind == Kind.DISCARD:
        return _holds_none(state, argument)
    if kind == Kind.ROBBER:
        return _explain_robber(state, argument)
    victim = _rival(state, argument)
    buildings = members(state["settlements"][victim] | state["cities"][victim])
    if set(buildings).isdisjoint(HEX_CORNERS[state["robber"]].tolist()):
        return f"seat {victim} has no building on hex {state['robber']}"
    return f"seat {victim} holds no card"


def _explain_robber(state: State, hex_: int) -> str:
    if hex_ not in island_of(state).hexes:
        return f"hex {hex_} is sea, where the robber never goes"
    if hex_ == state["robber"]:
        return "the robber must move to another hex"
    if state["board"]["terrain"][hex_] == DESERT and not state["options"]["robber_on_desert"]:
        return "the robber must move to a producing hex"
    most = state["house"][House.FRIENDLY_ROBBER]
    return f"the friendly robber spares hex {hex_}, where a rival has at most {most} public points"


def _explain_trade(state: State, kind: Kind, argument: int) -> str:
    seat = state["actor"]
    if kind == Kind.BANK:
        give, get = SWAPS[argument]
        if not state["bank"][get]:
            return f"the bank has no {RESOURCE_NAMES[get]}"
        rate, held = state["rates"][seat, give], state["hands"][seat, give]
        return f"the bank takes {rate} {RESOURCE_NAMES[give]}, and seat {seat} holds {held}"
    if kind == Kind.ACCEPT:
        return _lacks(state, state["asks"][state["active"]])
    if kind == Kind.TRADE:
        partner = _rival(state, argument)
        if state["stances"][partner] == Stance.DECLINED:
            return f"seat {partner} declined"
        return _lacks(state, state["asks"][partner])
    limit = state["options"]["offers_per_turn"]
    if state["phase"] == Phase.MAIN and state["offers_made"] >= limit:
        return f"the limit is {limit} offers a turn" if limit else "trade between players is off"
    if kind == Kind.OFFER:
        return _lacks(state, OFFER_GIVES[argument])
    return _holds_none(state, argument)


def _explain_draft(state: State, kind: Kind, resource: int) -> str:
    gives, asks = state["draft_gives"], state["draft_asks"]
    if kind == Kind.PROPOSE:
        return "an offer must ask for something"
    if kind == Kind.ASK and not gives[resource]:
        return f"an offer asks for at most {BANK_SUPPLY} of a resource"
    if kind == Kind.ASK:
        return f"{RESOURCE_NAMES[resource]} cannot be on both sides of a trade"
    if kind != Kind.GIVE:
        return f"seat {state['actor']} must finish the offer being composed"
    if asks.any():
        return "what is given is composed before what is asked"
    if gives[resource] == state["hands"][state["actor"], resource]:
        return f"seat {state['actor']} holds only {gives[resource]} {RESOURCE_NAMES[resource]}"
    return "an offer must leave some resource to ask for"
