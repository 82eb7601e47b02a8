"""The seven: discarding, moving the robber and stealing."""

from ...jit.compiler import compiled
from ..bits import Bitboard, bit
from ..chance import DRAW, pick_card
from ..hands import count_theft, pay_alike
from ..house import House
from ..state import Phase, State, Stream, buildings, resume_turn, seat_after, total
from ..topology import HEX_CORNER_BITS, HEXES
from .awards import public_points


@compiled
def start_seven(state: State) -> None:
    for seat in range(state.options.players):
        held = total(state.hands[seat])
        state.discards[seat] = held // 2 if held > state.options.hand_limit else 0
    call_next_discard(state)


@compiled
def call_next_discard(state: State) -> None:
    for steps in range(state.options.players):
        seat = seat_after(state, state.active, steps)
        if state.discards[seat]:
            state.phase, state.actor = Phase.DISCARD, seat
            return
    state.phase, state.actor = Phase.ROBBER, state.active


@compiled
def discard(state: State, resource: int) -> None:
    pay_alike(state, state.actor, resource, 1)
    state.discards[state.actor] -= 1
    call_next_discard(state)


@compiled
def robber_sites(state: State) -> Bitboard:
    sites = state.land_hexes & ~bit(state.robber)
    if not state.options.robber_on_desert:
        sites &= ~state.hexes_by_number[0]
    if state.house[House.FRIENDLY_ROBBER] and sites & ~spared_hexes(state):
        sites &= ~spared_hexes(state)
    return sites


@compiled
def spared_hexes(state: State) -> Bitboard:
    """Those that a friendly robber avoids. Hidden points do not count, or the mask would tell."""
    corners = hexes = 0
    most = state.house[House.FRIENDLY_ROBBER]
    for seat in range(state.options.players):
        if seat != state.active and public_points(state, seat) <= most:
            corners |= buildings(state, seat)
    for hex_ in range(HEXES):
        hexes |= bit(hex_) * (HEX_CORNER_BITS[hex_] & corners != 0)
    return hexes


@compiled
def victims(state: State, hex_: int) -> Bitboard:
    """The rivals who can be robbed at a hex: bit 0 is the next seat clockwise."""
    found = 0
    for steps in range(1, state.options.players):
        seat = seat_after(state, state.active, steps)
        if buildings(state, seat) & HEX_CORNER_BITS[hex_] and total(state.hands[seat]):
            found |= bit(steps - 1)
    return found


@compiled
def move_robber(state: State, hex_: int) -> None:
    state.robber = hex_
    if victims(state, hex_):
        state.phase = Phase.STEAL
    else:
        resume_turn(state)


@compiled
def steal(state: State, victim: int, resource: int) -> int:
    if resource == DRAW:
        resource = pick_card(state.streams, Stream.THEFT, state.hands[victim])
    state.hands[victim, resource] -= 1
    state.hands[state.active, resource] += 1
    count_theft(state, state.active, victim, resource)
    resume_turn(state)
    return resource
