"""New chance for games that are already dealt."""

from ..jit.compiler import kernel
from ..support.arrays import Array
from .chance import seed_streams


@kernel
def reseed_all(states: Array, seeds: Array) -> None:
    """From here on, each game's seed decides its dice, its cards, its thefts and its successor."""
    for game in range(len(states)):
        seed_streams(states[game], seeds[game])
