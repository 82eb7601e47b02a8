"""The engine's doors for Python. Given an array of states, most work on its first game."""

from ..jit.compiler import kernel
from ..support import Array
from . import turn
from .chance import next_seed, seed_streams
from .hands import tighten
from .legal import write_mask
from .rules.building import can_place_road
from .start import deal, index_pieces, measure_roads, stock_bank_and_deck
from .state import Phase


@kernel
def deal_all(states: Array, template: Array, seeds: Array) -> None:
    for game in range(len(states)):
        deal(states[game], template[0], seeds[game])


@kernel
def reseed_all(states: Array, seeds: Array) -> None:
    """From here on, each game's seed decides its dice, its cards, its thefts and its successor."""
    for game in range(len(states)):
        seed_streams(states[game], seeds[game])


@kernel
def fill_mask(states: Array, mask: Array) -> None:
    write_mask(states[0], mask)


@kernel
def complete_position(states: Array) -> None:
    """Derive the rest of a state whose pieces, cards and turn were written by hand."""
    state = states[0]
    index_pieces(state)
    measure_roads(state)
    stock_bank_and_deck(state)
    for observer in range(state.options.players):
        tighten(state, observer)
    turn.declare_winner(state)
    if state.phase != Phase.FREE_ROADS or can_place_road(state, state.active):
        turn.list_legal(state)


@kernel
def seed_after(seed: int) -> int:
    return next_seed(seed)
