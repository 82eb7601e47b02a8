"""Shuffling the hexes, numbers and harbours."""

import numpy as np

from ..jit.compiler import compiled
from ..jit.intrinsics import zeros
from ..support.arrays import Array
from .bits import bit
from .chance import shuffle
from .components import (
    DESERT,
    HARBOUR_SUPPLY,
    HEX_SUPPLY,
    NO_HARBOUR,
    NUMBER_SUPPLY,
    SMALL_HEX_SUPPLY,
    SMALL_NUMBER_SUPPLY,
)
from .house import House
from .state import State, Stream
from .topology import CORNERS, HARBOUR_CORNERS, HARBOURS, HEX_NEIGHBOUR_BITS, HEXES


@compiled
def shuffle_board(state: State) -> None:
    board, pile = state.board, zeros(HEXES, np.int8)
    for corner in range(CORNERS):
        board.harbours[corner] = NO_HARBOUR
    if not board.is_small:
        shuffle_into(state, HARBOUR_SUPPLY, pile)
        for place in range(HARBOURS):
            for end in range(2):
                board.harbours[HARBOUR_CORNERS[place, end]] = pile[place]
    shuffle_into(state, SMALL_HEX_SUPPLY if board.is_small else HEX_SUPPLY, pile)
    dealt = 0
    for hex_ in range(HEXES):
        is_sea = state.house[House.SEA + hex_]
        board.terrain[hex_] = DESERT if is_sea else pile[dealt]
        dealt += not is_sea
    while True:
        shuffle_into(state, SMALL_NUMBER_SUPPLY if board.is_small else NUMBER_SUPPLY, pile)
        if try_numbers(state, pile):
            return


@compiled
def shuffle_into(state: State, supply: Array, pile: Array) -> None:
    for index in range(len(supply)):
        pile[index] = supply[index]
    shuffle(state.streams, Stream.BOARD, pile[: len(supply)])


@compiled
def try_numbers(state: State, numbers: Array) -> bool:
    """Lay the numbers out in order; false if a 6 or 8 lands beside another."""
    dealt = red_hexes = 0
    for hex_ in range(HEXES):
        number = 0
        if state.board.terrain[hex_] != DESERT:
            number = numbers[dealt]
            dealt += 1
        state.board.numbers[hex_] = number
        if number == 6 or number == 8:
            if red_hexes & HEX_NEIGHBOUR_BITS[hex_]:
                return False
            red_hexes |= bit(hex_)
    return True
