"""Shuffling the hexes, numbers and harbours."""

import numpy as np

from ..jit.compiler import compiled
from ..jit.intrinsics import zeros
from .bits import bit
from .chance import shuffle
from .components import DESERT, HARBOUR_SUPPLY, HEX_SUPPLY, NO_HARBOUR, NUMBER_SUPPLY
from .state import State, Stream
from .topology import CORNERS, HARBOUR_CORNERS, HARBOURS, HEX_NEIGHBOUR_BITS, HEXES

_NUMBERS = len(NUMBER_SUPPLY)


@compiled
def shuffle_board(state: State) -> None:
    board = state.board
    harbours = zeros(HARBOURS, np.int8)
    for place in range(HARBOURS):
        harbours[place] = HARBOUR_SUPPLY[place]
    shuffle(state.streams, Stream.BOARD, harbours)
    for corner in range(CORNERS):
        board.harbours[corner] = NO_HARBOUR
    for place in range(HARBOURS):
        for end in range(2):
            board.harbours[HARBOUR_CORNERS[place, end]] = harbours[place]
    for hex_ in range(HEXES):
        board.terrain[hex_] = HEX_SUPPLY[hex_]
    shuffle(state.streams, Stream.BOARD, board.terrain)
    while not try_numbers(state):
        pass


@compiled
def try_numbers(state: State) -> bool:
    """Deal the numbers at random; false if a 6 or 8 lands beside another."""
    numbers = zeros(_NUMBERS, np.int8)
    for token in range(_NUMBERS):
        numbers[token] = NUMBER_SUPPLY[token]
    shuffle(state.streams, Stream.BOARD, numbers)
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


@compiled
def index_numbers(state: State) -> None:
    for hex_ in range(HEXES):
        state.hexes_by_number[state.board.numbers[hex_]] |= bit(hex_)
