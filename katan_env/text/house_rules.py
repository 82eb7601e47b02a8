"""House rules to and from the house, as options and in words."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ..engine.components import COSTS, DECK
from ..engine.house import DEAREST_PRICE, HOUSE_RULES, LARGEST_DECK, House
from ..support import Array, KatanError, checks
from . import vocabulary
from .vocabulary import CARD_NAMES, ITEM_NAMES, RESOURCE_NAMES, tidy, unique, write_counts

BOX = "box"  # as text, the prices or the deck that come in it
_WORD = re.compile(r"-?[0-9][-0-9.]*|[a-z]+(?:-[a-z]+)*|[^\s:=,;+{}\"']")


def costs_in(house: Any) -> Array:
    """The prices of a road, settlement, city and card in each `house`, by resource: (..., 4, 5)."""
    return np.asarray(COSTS + house[..., House.COSTS.span].reshape(*house.shape[:-1], 4, 5))


def deck_in(house: Any) -> Array:
    """The development cards of each kind in the whole deck of each `house`: (..., 5)."""
    return np.asarray(DECK + house[..., House.CARD_DECK.span])


def read_costs(given: Any) -> Array:
    """The house's columns for a mapping from items to their prices."""
    costs = COSTS.copy()
    for item, price in vocabulary.read_mapping("costs", given, ITEM_NAMES).items():
        cards = vocabulary.read_counts(f"the price of a {item}", price, RESOURCE_NAMES, 127)
        if not 1 <= (size := int(cards.sum())) <= DEAREST_PRICE:
            raise KatanError(
                f"costs makes a {item} {f'cost {size} cards' if size else 'free'}, "
                f"but a price is 1 to {DEAREST_PRICE} cards in all"
            )
        costs[ITEM_NAMES.index(item)] = cards
    return (costs - COSTS).ravel()


def read_deck(given: Any) -> Array:
    """The house's columns for a mapping from cards to their counts."""
    deck, counts = DECK.copy(), vocabulary.read_counts("card_deck", given, CARD_NAMES, LARGEST_DECK)
    for card in (CARD_NAMES.index(tidy(name)) for name in given):
        deck[card] = counts[card]
    if deck.sum() > LARGEST_DECK:
        raise KatanError(
            f"card_deck makes a deck of {deck.sum()} cards, with the usual counts of those that "
            f"it does not name, but a deck holds at most {LARGEST_DECK}"
        )
    return np.asarray(deck - DECK)


def house_options(house: Array) -> dict[str, Any]:
    """The house rules that are on. Of prices and cards, only those that differ from the box."""
    rules = {name: rule for name, rule in HOUSE_RULES.items() if house[rule.span].any()}
    options = {name: True if rule.high == 1 else int(house[rule]) for name, rule in rules.items()}
    prices = zip(ITEM_NAMES, costs_in(house), COSTS, strict=True)
    costs = {item: write_counts(it, RESOURCE_NAMES) for item, it, box in prices if any(it != box)}
    cards = zip(CARD_NAMES, deck_in(house).tolist(), DECK, strict=True)
    tables = {"costs": costs, "card_deck": {card: it for card, it, box in cards if it != box}}
    return {name: tables.get(name, value) for name, value in options.items()}


def table_from_text(name: str, text: str) -> dict[str, Any]:
    """Costs or a deck as `as_text` writes them, as JSON, or as in `knight=5`.

    A count that is no plain number stays text, for the caller to read or refuse.
    """
    words = _WORD.findall(tidy(text))
    if words == [BOX]:
        return {}
    if name == "card_deck":
        return unique(name, _counted(name, words, CARD_NAMES))
    starts = [at for at, word in enumerate(words) if not at or word in ITEM_NAMES]
    prices = (words[start:end] for start, end in zip(starts, [*starts[1:], None], strict=False))
    return unique(name, (_read_price(*each) for each in prices))


def _read_price(item: str, *words: str) -> tuple[str, dict[str, Any]]:
    checks.one_of("item in costs", item, ITEM_NAMES)
    return item, unique(f"the price of a {item}", _counted("costs", list(words), RESOURCE_NAMES))


def _counted(what: str, words: list[str], names: Sequence[str]) -> list[tuple[str, Any]]:
    """Counts all follow their names, or else lead them. A resource alone counts once."""
    follow = bool(words) and words[-1][-1].isdigit()
    words, found = words[:] if follow else words[::-1], []
    while words:
        name = names[vocabulary.lookup(f"name in {what}", words.pop(0), names)]
        has_count = bool(words) and words[0][-1].isdigit()
        if not has_count and (follow or names is CARD_NAMES):
            raise KatanError(f"{what} needs a count for {name}")
        count = words.pop(0) if has_count else "1"
        found.append((name, int(count) if re.fullmatch("-?[0-9]{1,9}", count) else count))
    return sorted(found, key=lambda pair: names.index(pair[0]))


def as_text(value: Any, joint: str = ", ") -> str:
    """An option's value, as a flag or a record's header takes it."""
    if isinstance(value, list):
        return joint.join(map(str, value))
    if not isinstance(value, Mapping):
        return "unlimited" if value is None else str(value).lower()
    parts = (
        f"{key}: {as_text(each, ' + ')}" if isinstance(each, Mapping) else f"{each} {key}"
        for key, each in value.items()
    )
    return joint.join(parts) or BOX


def rules_in_words(house: Array) -> list[str]:
    """A sentence for each house rule that is on."""
    options = house_options(house).items()
    return [HOUSE_RULES[name].about.in_words.format(as_text(value)) for name, value in options]


def write_dice_left(counts: Iterable[int]) -> str:
    """Each total that a dice deck still has, with its cards: `2 x1, 5 x3`."""
    return ", ".join(f"{total} x{count}" for total, count in enumerate(counts, 2) if count)
