"""What one seat may know of a game, in words: enough to decide from.

Whatever concerns cards is read from the seat's observation, so the text can give nothing away.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from ..encoding.encode import observe
from ..encoding.schema import OBSERVATION, Own, Player, Turn, View
from ..engine.action_ids import KIND_OF, Kind
from ..engine.bits import members
from ..engine.components import DESERT, NO_HARBOUR, NOBODY
from ..engine.house import House
from ..engine.island import harbour_edges, island_of
from ..engine.rules.awards import SHORTEST_LONGEST_ROAD, SMALLEST_LARGEST_ARMY
from ..engine.rules.robber import robber_sites, spared_hexes
from ..engine.state import UNKNOWN_ROLL, UNLIMITED_OFFERS, Phase, Stance, State
from ..engine.topology import CORNER_EDGES, CORNER_HEXES, CORNER_NEIGHBOURS, HEX_CORNERS
from ..jit.compiler import kernel
from ..support import Array
from .checked_play import legal_mask, listed_moves, write_move
from .house_rules import rules_in_words, write_dice_left
from .notation import write_bundle
from .refusals import DUTIES
from .vocabulary import CARD_NAMES, EDGE_NAMES, HARBOUR_NAMES, RESOURCE_NAMES, TERRAIN_NAMES

_SWITCHED_OFF = {
    "both_settlements_pay": "Only the second starting settlement pays cards.",
    "progress_before_roll": "Only a knight may be played before the roll.",
    "robber_on_desert": "The robber may not move to the desert.",
    "win_out_of_turn": "A player wins only in their own turn.",
}
_SWITCHED_ON = {
    "both_settlements_pay": "Both starting settlements pay cards.",
    "progress_before_roll": "A development card may be played before the roll.",
    "robber_on_desert": "The robber may move to the desert.",
    "win_out_of_turn": "A player may win in anyone's turn.",
}
_MOVE_MEANINGS = {
    Kind.BANK: '"bank wool ore" gives wool at your rate, and gets 1 ore.',
    Kind.BUY: '"buy" buys a development card.',
    Kind.ROBBER: '"robber 7" moves the robber to hex 7.',
    Kind.STEAL: '"steal 2" takes a random card from seat 2.',
    Kind.TRADE: '"trade 2" trades with seat 2, on the terms that it named or accepted.',
    Kind.PLENTY: '"plenty wool ore" plays year of plenty for those cards.',
}


def write_briefing(states: Array, seat: int, max_turns: int | None = None) -> list[str]:
    """The setting, the position and the decision. What never changes comes first, for caches."""
    state = states[0]
    view = np.frombuffer(observe(states, np.array([0]), np.array([seat])), OBSERVATION)[0]
    parts = (
        (_rules(state, seat, max_turns), _board(state)),
        (_seats(state, view, seat), _corners(state, seat), _own_cards(view), _turn(state, view)),
        (_decision(states, view, seat),),
    )
    return ["\n\n".join(map("\n".join, sections)) for sections in parts]


@kernel
def _hits_the_spared(states: Array) -> bool:
    return robber_sites(states[0]) & spared_hexes(states[0]) != 0


def lifted_limit(states: Array) -> str:
    """Why a friendly robber spares nobody in the move that is due, or nothing if it does."""
    most = states[0]["house"][House.FRIENDLY_ROBBER]
    if not (most and states[0]["phase"] == Phase.ROBBER and _hits_the_spared(states)):
        return ""
    return (
        "The friendly robber's limit is lifted for this move, since every hex that it can go to "
        f"has a building of a rival with at most {most} public point{'s' * int(most > 1)}."
    )


def _counted(counts: Array, names: tuple[str, ...]) -> str:
    return ", ".join(f"{n} {name}" for n, name in zip(counts, names, strict=True) if n) or "none"


def _listed(items: Iterable[object]) -> str:
    return " ".join(map(str, items)) or "none"  # a comma would be one more token


def _rules(state: State, seat: int, max_turns: int | None) -> Iterator[str]:
    options, house = state["options"], state["house"]
    players, offers = options["players"], options["offers_per_turn"]
    yield f"You are seat {seat} in a game of Catan for seats 0 to {players - 1}."
    yield (
        f"The first to {options['points_to_win']} points wins. A settlement and a victory-point "
        "card count 1, and a city 2."
    )
    for is_off, award, least in (
        (House.NO_LONGEST_ROAD, "longest road", f"{SHORTEST_LONGEST_ROAD} roads in a line"),
        (House.NO_LARGEST_ARMY, "largest army", f"{SMALLEST_LARGEST_ARMY} played knights"),
    ):
        if not house[is_off]:
            yield f"The {award} counts 2. It takes at least {least}, and more than its holder has."
    if max_turns is not None:
        yield f"After {max_turns} turns, counting every seat's, the game stops and nobody wins."
    prices = zip(("road", "settlement", "city", "development card"), state["costs"], strict=True)
    yield f"Costs: {'; '.join(f'{item} {write_bundle(price)}' for item, price in prices)}."
    yield f"The deck was made of: {_counted(state['whole_deck'], CARD_NAMES)}."
    switches = _SWITCHED_OFF | {name: on for name, on in _SWITCHED_ON.items() if options[name]}
    if house[House.NO_ROBBER]:
        del switches["robber_on_desert"]
    else:
        yield f"On a 7, whoever holds more than {options['hand_limit']} cards discards half."
    yield " ".join(switches.values())
    if offers != UNLIMITED_OFFERS:
        yield f"Offers allowed in a turn: {offers}." if offers else "Players may not trade."
    yield from rules_in_words(house)


def _hex(state: State, hex_: int) -> str:
    terrain, number = state["board"]["terrain"][hex_], state["board"]["numbers"][hex_]
    return TERRAIN_NAMES[terrain] + (f" {number}" if terrain != DESERT else "")


def _board(state: State) -> Iterator[str]:
    island = island_of(state)
    yield (
        "Hexes, each with what it pays, on which roll, and its corners clockwise. "
        "A road joins two corners that follow each other round a hex:"
    )
    for hex_ in sorted(island.hexes):
        yield f"hex {hex_}: {_hex(state, hex_)}; {_listed(HEX_CORNERS[hex_])}"
    if len(island.hexes) < len(HEX_CORNERS):
        yield "The other hexes are sea, and out of play."
    harbours = harbour_edges(state["board"]["harbours"], island).items()
    places = ", ".join(f"{EDGE_NAMES[edge]} {HARBOUR_NAMES[kind]}" for edge, kind in harbours)
    yield "The bank trades 4:1, or 3:1 at a harbour for any, or 2:1 at a harbour for that resource."
    yield f"Harbours, each at two corners: {places or 'none'}"


def _corners(state: State, seat: int) -> Iterator[str]:
    """It repeats the hexes where a decision needs them. All corners would take 1,500 tokens."""
    island, built = island_of(state), members(state["occupied_corners"])

    def next_to(corner: int) -> list[int]:
        ways = zip(CORNER_NEIGHBOURS[corner].tolist(), CORNER_EDGES[corner].tolist(), strict=True)
        return [far for far, edge in ways if edge in island.edges]

    near = set(members(state["road_corners"][seat] | state["settlements"][seat]))
    for _ in range(2):
        near.update(*map(next_to, near))
    is_setup = state["phase"] == Phase.SETUP
    free = (island.corners if is_setup else near).difference(members(state["crowded_corners"]))
    reach = "" if is_setup else " within two roads of yours"
    yield f"The hexes at each building, then at each free corner{reach}:"
    for corner in (*built, *sorted(free)):
        hexes = CORNER_HEXES[corner].tolist()
        parts = [", ".join(_hex(state, hex_) for hex_ in hexes if hex_ in island.hexes)]
        if corner in free and not is_setup:
            parts.append(f"next to {_listed(next_to(corner))}")
        if (harbour := state["board"]["harbours"][corner]) != NO_HARBOUR:
            parts.append(f"harbour {HARBOUR_NAMES[harbour]}")
        yield f"corner {corner}: {'; '.join(parts)}"


def _seats(state: State, view: View, observer: int) -> Iterator[str]:
    players, partners = int(state["options"]["players"]), state["house"][House.PARTNERS]
    for seat in range(players):
        row = view["players"][steps := (seat - observer) % players]
        roads = [EDGE_NAMES[edge] for edge in np.flatnonzero(state["road_owners"] == seat)]
        facts = {
            "public points": row[Player.PUBLIC_POINTS],
            "settlements": _listed(members(state["settlements"][seat])),
            "cities": _listed(members(state["cities"][seat])),
            "roads": _listed(roads),
            "road length": row[Player.ROAD_LENGTH],
            "resource cards": f"{row[Player.HAND_SIZE]}{_card_count(row)}",
            "development cards": row[Player.CARDS] or "none",
            "played": _counted(row[Player.PLAYED.span], CARD_NAMES),
            "cards still to discard": row[Player.DISCARDS] or "none",
        }
        if seat == observer:
            facts["the bank takes, for one card"] = _counted(state["rates"][seat], RESOURCE_NAMES)
        role = " (you)" if not steps else " (your partner)" if partners and steps == 2 else ""
        awards = " holds the longest road;" * row[Player.LONGEST_ROAD]
        awards += " holds the largest army;" * row[Player.LARGEST_ARMY]
        told = "; ".join(f"{name}: {fact}" for name, fact in facts.items() if fact != "none")
        yield f"Seat {seat}{role}:{awards} {told}"


def _card_count(row: Array) -> str:
    bounds = zip(row[Player.AT_LEAST.span], row[Player.AT_MOST.span], RESOURCE_NAMES, strict=True)
    held = [
        f"{low} {name}" if low == high else f"{low} to {high} {name}"
        for low, high, name in bounds
        if high
    ]
    return f" ({', '.join(held)})" if held else ""


def _own_cards(view: View) -> Iterator[str]:
    own = view["own"]
    yield f"Your hand: {_counted(own[Own.HAND.span], RESOURCE_NAMES)}"
    yield f"Your development cards: {_counted(own[Own.CARDS.span], CARD_NAMES)}"
    if (new := own[Own.NEW_CARDS.span]).any():
        yield f"Of those, bought in this turn and not yet playable: {_counted(new, CARD_NAMES)}"
    yield f"Your points, hidden ones included: {own[Own.POINTS]}"


def _turn(state: State, view: View) -> Iterator[str]:
    turn, active = view["turn"], int(state["active"])
    players = int(state["options"]["players"])
    if not state["house"][House.NO_ROBBER]:
        yield f"The robber is on hex {state['robber']} ({_hex(state, state['robber'])})."
    yield f"The bank holds: {_counted(turn[Turn.BANK.span], RESOURCE_NAMES)}"
    yield f"Development cards left to buy: {turn[Turn.DECK]}"
    if (left := state["house"][House.DICE_LEFT.span]).any():
        yield f"Rolls left in the dice deck, each with its number of cards: {write_dice_left(left)}"
    if state["phase"] in (Phase.SETUP, Phase.SETUP_ROAD):
        yield f"Seats place in the order {_listed(state['order'][:players])}, and then backwards."
    rolled = f", and the roll was {turn[Turn.DICE]}" if turn[Turn.DICE] > UNKNOWN_ROLL else ""
    yield f"It is the turn of seat {active}{rolled}."
    if turn[Turn.CARD_PLAYED]:
        yield "A development card has been played in this turn."
    for column, what in (
        (Turn.CARDS_BOUGHT, "Development cards bought in this turn"),
        (Turn.FREE_ROADS, "Free roads still to place"),
        (Turn.OFFERS_MADE, "Offers made in this turn"),
    ):
        if turn[column]:
            yield f"{what}: {turn[column]}"
    for seat in (np.arange(players) + active) % players:
        stance = Stance(state["stances"][seat])
        terms = f"{write_bundle(state['gives'][seat])} for {write_bundle(state['asks'][seat])}"
        if stance == Stance.DECLINED:
            yield f"Seat {seat} declined."
        elif stance != Stance.NONE:
            yield f"Seat {seat} {stance.name.lower()}: it would give {terms}."


def _decision(states: Array, view: View, seat: int) -> Iterator[str]:
    state = states[0]
    if state["actor"] == NOBODY:
        has_won, team = state["winner"] != NOBODY, state["house"][House.PARTNERS]
        ending = f"Seat {state['winner']} has won{', and so has its partner' * int(team)}."
        yield ending if has_won else "The game was stopped."
        return
    duty = DUTIES[Phase(state["phase"])][0].removesuffix(" first")
    if state["actor"] != seat:
        yield f"Seat {state['actor']} must {duty}. You have no move now."
        return
    legal = np.flatnonzero(legal_mask(states))
    kinds, moves = set(KIND_OF[legal].tolist()), listed_moves(states)
    gives, asks = view["own"][Own.DRAFT_GIVES.span], view["own"][Own.DRAFT_ASKS.span]
    if gives.any():
        yield (
            f"You must finish your offer. So far it gives {write_bundle(gives)} "
            f"and asks for {write_bundle(asks) or 'nothing'}."
        )
        moves = [write_move(state, action) for action in legal.tolist()]
    else:
        yield f"You must {duty}. {lifted_limit(states)}".rstrip()
        if Kind.GIVE in kinds:
            verb = "counter" if state["phase"] == Phase.ANSWER else "offer"
            yield (
                f'Besides the moves below, you may write "{verb} 1 brick + 2 wool for 1 ore" '
                "with any cards: first those you give, then those you want."
            )
    yield from (meaning for kind, meaning in _MOVE_MEANINGS.items() if kind in kinds)
    yield "Legal moves:"
    yield from moves
