"""House rules in words, for prompts, pictures and pages."""

from collections.abc import Iterable

from ..engine.house import HOUSE_RULES
from ..support.arrays import Array


def rules_in_words(house: Array) -> list[str]:
    """A sentence for each house rule that is on."""
    return [each.about.in_words.format(house[each]) for each in HOUSE_RULES.values() if house[each]]


def write_dice_left(counts: Iterable[int]) -> str:
    """Each total that a dice deck still has, with its cards: `2 x1, 5 x3`."""
    return ", ".join(f"{total} x{count}" for total, count in enumerate(counts, 2) if count)
