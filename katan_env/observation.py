"""The observation as a learner wants it: named tensors, a graph, or planes. See docs/encoding.md.

Every function takes one observation or a stack of them, as an array or as an environment's dict.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from .encoding import schema
from .encoding.events import EVENT_HIGH, EVENT_LOW
from .encoding.schema import HOUSE_MARK, Corner, Edge, Hex, Offer, Option, Own, Player, Turn
from .engine.action_ids import ACTIONS
from .engine.components import Card
from .engine.house import FORMER_HOUSE_SIZE, HOUSE_HIGH, HOUSE_LOW, HOUSE_SIZE, House
from .engine.topology import (
    CORNER_EDGES,
    CORNER_HEXES,
    CORNER_NEIGHBOURS,
    CORNER_POINTS,
    EDGE_CORNERS,
    HEX_CORNERS,
    HEX_NEIGHBOURS,
    HEX_POINTS,
)
from .support import Array, KatanError, WrongType, checks
from .text.house_rules import costs_in, deck_in

__all__ = [
    "SIZE",
    "HIGH",
    "Tensors",
    "tensors",
    "planes",
    "scaled",
    "space",
    "Hex",
    "Corner",
    "Edge",
    "Player",
    "Offer",
    "Own",
    "Turn",
    "Option",
    "HOUSE_SIZE",
    "HOUSE_LOW",
    "HOUSE_HIGH",
    "House",
    "has_house",
    "house_of",
    "costs_in",
    "deck_in",
    "HEX_CORNERS",
    "HEX_NEIGHBOURS",
    "EDGE_CORNERS",
    "CORNER_HEXES",
    "CORNER_EDGES",
    "CORNER_NEIGHBOURS",
]

SIZE = schema.OBSERVATION_SIZE
"""The length of an observation, 1227."""
HIGH = schema.OBSERVATION_HIGH
"""The highest of each value: int8, (1227,). The lowest is 0."""
_DIVISORS = HIGH.astype(np.float32)
_DIVISORS_ON: dict[Any, Any] = {}


class Tensors(NamedTuple):
    """The blocks of an observation. Seats count clockwise from the observer, who is 0."""

    hexes: Any
    """(..., 19, 8), with the columns `Hex`."""
    corners: Any
    """(..., 54, 10), with the columns `Corner`."""
    edges: Any
    """(..., 72, 4), with the columns `Edge`."""
    players: Any
    """(..., 4, 27), with the columns `Player`."""
    offer: Any
    """(..., 4, 14), with the columns `Offer`."""
    own: Any
    """(..., 26), with the columns `Own`."""
    turn: Any
    """(..., 48), with the columns `Turn`."""
    options: Any
    """(..., 9), with the columns `Option`."""


def space(*, scaled: bool = False, large_deck: bool = False) -> spaces.Box:
    """The `Box` of an observation: int8 up to `HIGH`, or if `scaled` float32 up to 1.

    A deck of over 25 cards, 14 of a kind or 5 victory points passes those, and needs `large_deck`.
    """
    high = schema.LARGE_DECK_HIGH if checks.flag("large_deck", large_deck) else HIGH
    return box(high, HIGH, scaled)


def box(high: Array, divisors: Array, scaled: bool) -> spaces.Box:
    if checks.flag("scaled", scaled):
        return spaces.Box(0, np.divide(high, divisors, dtype=np.float32), dtype=np.float32)
    return spaces.Box(0, high.astype(np.int8), dtype=np.int8)


def masked_space(*, house: bool = False, events: int = 0, **kind: bool) -> spaces.Dict:
    parts: dict[str, spaces.Space[Any]] = {
        "observation": space(**kind),
        "action_mask": spaces.Box(0, 1, (ACTIONS,), dtype=np.int8),
    }
    if house:
        parts["house"] = spaces.Box(HOUSE_LOW.copy(), HOUSE_HIGH.copy(), dtype=np.int8)
    if events:
        low, high = (np.tile(each, (events, 1)) for each in (EVENT_LOW, EVENT_HIGH))
        parts["events"] = spaces.Box(low, high, dtype=np.int8)
    return spaces.Dict(parts)


def has_large_deck(house: Array) -> Any:
    """For each house, whether an observation of its game may hold values above `HIGH`."""
    deck = deck_in(house)
    has_more_points = house[..., House.CARD_DECK + Card.VICTORY_POINT] > 0
    return has_more_points | (deck.max(-1) > Own.CARDS.high) | (deck.sum(-1) > Turn.DECK.high)


def has_house(observations: Any) -> Any:
    """For each observation, whole or scaled, whether its game has house rules or sea."""
    return unwrap(observations)[..., HOUSE_MARK] > 0


def house_of(seen: Any) -> Array:
    """The `house` (..., 64) of a dict, or zeros for a plain game. Refuses if it was left out."""
    house = seen.get("house") if isinstance(seen, Mapping) else None
    return houses_for(seen, house).reshape(*unwrap(seen).shape[:-1], HOUSE_SIZE)


def as_seen(observation: Array, action_mask: Array, house: Any) -> dict[str, Array]:
    """What an agent is given. Only a game with house rules has a house."""
    seen = {"observation": observation, "action_mask": action_mask}
    is_plain = house is None or not np.count_nonzero(house)
    return seen if is_plain else seen | {"house": np.array(house)}


def unwrap(observation: Any) -> Any:
    """The array of an observation, which may be a torch tensor, with its last axis checked."""
    if isinstance(observation, Mapping):
        observation = observation.get("observation")
    if not hasattr(observation, "shape"):
        observation = checks.as_array("an observation", observation)
    if tuple(observation.shape[-1:]) != (SIZE,):
        raise KatanError(f"an observation has {SIZE} values, not shape {tuple(observation.shape)}")
    return observation


def checked_rows(observations: Any, house: Any = None) -> tuple[Array, Array]:
    """A record and a house for each observation, whose values a kernel may trust.

    Without `house`, it is that of the dict, if the observations are one.
    """
    array = checks.as_array("an observation", unwrap(observations))
    if array.dtype.kind not in "iuf":
        raise WrongType(f"an observation holds numbers, not {array.dtype}")
    if house is None and isinstance(observations, Mapping):
        house = observations.get("house")
    if not ((array >= 0) & (array <= HIGH)).all():
        is_large = has_large_deck(_checked_houses(house, array.size // SIZE))
        high = np.where(is_large[:, None], schema.LARGE_DECK_HIGH, HIGH)
        if not ((array >= 0) & (array <= high.reshape(array.shape))).all():
            raise KatanError("the observation holds values outside its space")
    whole = np.array(array, np.int8, order="C")
    if array.dtype.kind == "f" and (whole != array).any():
        raise KatanError("the observation holds fractions: this takes it as it was before scaling")
    houses = houses_for(whole, house)
    if house is not None:  # release 3 stored its datasets without marks
        whole.reshape(-1, SIZE)[:, HOUSE_MARK] = houses.any(axis=1)
    return np.frombuffer(whole, schema.OBSERVATION), houses


def _checked_houses(house: Any, count: int) -> Array:
    """A row for each of `count` observations, which a kernel may trust. None gives zeros."""
    shape = count, HOUSE_SIZE
    if house is None:
        return np.zeros(shape, np.int8)
    array = checks.as_array("house", house)
    if array.dtype.kind not in "iuf":
        raise WrongType(f"house holds numbers, not {array.dtype}")
    if array.shape[-1:] == (FORMER_HOUSE_SIZE,):
        array = np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, HOUSE_SIZE - FORMER_HOUSE_SIZE)])
    if array.shape[-1:] != (HOUSE_SIZE,) or array.size != shape[0] * HOUSE_SIZE:
        raise KatanError(f"house must have shape {shape}, not {array.shape}")
    if np.count_nonzero(array) and (array.clip(HOUSE_LOW, HOUSE_HIGH) // 1 != array).any():
        raise KatanError("house holds values outside its space")
    return np.array(array, np.int8, order="C").reshape(shape)


def houses_for(observations: Any, house: Any) -> Array:
    """A checked row for each observation. One that is marked must not get a row of zeros."""
    is_marked = checks.as_array("an observation", has_house(observations)).reshape(-1)
    houses = _checked_houses(house, len(is_marked))
    if np.count_nonzero(is_marked) and not houses[is_marked].any(axis=1).all():
        raise KatanError(
            "this observation is of a game with house rules or sea, and came without its house: "
            "pass house=batch.house too, or the whole dict that has it"
        )
    return houses


def scaled(seen: Any) -> Any:
    """Each value divided by its `HIGH`: float32, from 0 to 1. Works on torch tensors too."""
    array = unwrap(seen)
    if hasattr(array, "new_tensor"):
        floats = array.float()
        if floats.is_cpu:
            return floats / floats.new_tensor(_DIVISORS)
        if floats.device not in _DIVISORS_ON:  # or every call would wait for a copy to the device
            _DIVISORS_ON[floats.device] = floats.new_tensor(_DIVISORS)
        return floats / _DIVISORS_ON[floats.device]
    array = np.asarray(array)
    if array.dtype.kind not in "iuf":
        raise WrongType(f"an observation holds numbers, not {array.dtype}")
    return scaled_unchecked(array.astype(np.float32))


def scaled_unchecked(array: Array) -> Array:
    """Of int8 or float32."""
    return array / _DIVISORS  # type: ignore[no-any-return]


def tensors(observation: Any) -> Tensors:
    """The named blocks of observations (..., 1227), without copying. Takes torch tensors too."""
    array, views, start = unwrap(observation), [], 0
    for name in schema.BLOCKS:
        block = schema.OBSERVATION[name]
        end = start + block.itemsize
        views.append(array[..., start:end].reshape(*array.shape[:-1], *block.shape))
        start = end
    return Tensors(*views)


# Straightening each zigzag row of corners turns the island into a brick wall of 11 by 21 cells.
_CORNER_CELLS = np.stack([(CORNER_POINTS[:, 1] + 8) // 3 * 2, 2 * CORNER_POINTS[:, 0] + 10])
_HEX_CELLS = np.stack([(HEX_POINTS[:, 1] + 6) // 3 * 2 + 1, 2 * HEX_POINTS[:, 0] + 10])
_EDGE_CELLS = _CORNER_CELLS[:, EDGE_CORNERS].sum(axis=-1) // 2
_CELLS = _HEX_CELLS, _CORNER_CELLS, _EDGE_CELLS


def planes(observation: Any) -> Array:
    """The board laid out like a brick wall, for a convolution: (..., 25, 11, 21).

    Hexes, corners and edges each bring their columns, then a plane that marks their cells.
    """
    views = tensors(checks.as_array("an observation", unwrap(observation)))
    stacks = []
    for block, (rows, columns) in zip(views, _CELLS, strict=False):
        stack = np.zeros((*block.shape[:-2], block.shape[-1] + 1, 11, 21), block.dtype)
        stack[..., :-1, rows, columns] = block.swapaxes(-1, -2)
        stack[..., -1, rows, columns] = 1
        stacks.append(stack)
    return np.concatenate(stacks, axis=-3)
