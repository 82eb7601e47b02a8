"""What the deciding seat saw at each step of a game."""

from ..engine.legal import write_mask
from ..engine.turn import play
from ..jit.compiler import kernel
from ..support.arrays import Array
from .encode import write_house, write_observation


@kernel
def fill_rows(states: Array, steps: Array, is_row: Array, rows: tuple[Array, ...]) -> None:
    """Play steps that are known to be legal, and write a row before each one that is marked."""
    views, masks, houses, seats = rows
    state, row = states[0], 0
    for index in range(len(steps)):
        if is_row[index]:
            write_observation(state, state.actor, views[row])
            write_mask(state, masks[row])
            write_house(state, houses[row])
            seats[row] = state.actor
            row += 1
        play(state, steps[index].action, steps[index].outcome)
