"""Where a roll comes from: two dice, or the house rule's deck of their 36 outcomes."""

from ...jit.compiler import compiled
from ...support.arrays import Array
from ..chance import below, two_dice
from ..components import PIPS
from ..house import House

OUTCOMES = 36
_CARDS_OF = House.DICE_LEFT - 2  # plus a total, the column of its cards


@compiled
def ways_to_roll(house: Array, total: int) -> int:
    return house[_CARDS_OF + total] if house[House.DICE_DECK] else PIPS[total]


@compiled
def ways_in_all(house: Array) -> int:
    ways = 0
    for total in range(2, 13):
        ways += ways_to_roll(house, total)
    return ways


@compiled
def roll_chance(house: Array, total: int) -> float:
    """That the next roll is this total, from 2 to 12."""
    return ways_to_roll(house, total) / ways_in_all(house)


@compiled
def draw_roll(house: Array, streams: Array, stream: int) -> int:
    if not house[House.DICE_DECK]:
        return two_dice(streams, stream)
    rank = below(streams, stream, ways_in_all(house))
    for total in range(2, 12):
        rank -= house[_CARDS_OF + total]
        if rank < 0:
            return total
    return 12


@compiled
def spend_roll(house: Array, total: int) -> None:
    """The deck is made whole at once, so that it always shows the odds of the next roll."""
    if house[House.DICE_DECK]:
        house[_CARDS_OF + total] -= 1
        if OUTCOMES - ways_in_all(house) >= house[House.DICE_DECK]:
            fill_dice_deck(house)


@compiled
def fill_dice_deck(house: Array) -> None:
    for total in range(2, 13):
        house[_CARDS_OF + total] = PIPS[total] * (house[House.DICE_DECK] > 0)


@compiled
def has_possible_dice_deck(house: Array) -> bool:
    is_on, is_possible = house[House.DICE_DECK] > 0, True
    for total in range(2, 13):
        is_possible &= house[_CARDS_OF + total] <= PIPS[total] * is_on
    return is_possible and (not is_on or OUTCOMES - ways_in_all(house) < house[House.DICE_DECK])
