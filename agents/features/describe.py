"""The features of actions, for users' own networks."""

from typing import Any

import numpy as np

from katan_env.internal.engine import ACTIONS, SEATS, Item, Kind, Resource
from katan_env.support.arrays import Array

from ..agent import checked_batch
from .schema import UNIT, Act, Hand, feature_counts
from .study import Studies

_BY_RESOURCE = ("HAND_CARDS", "CHANGE", "PIPS")
_BY_ITEM = ("HAND_SHORT", "HAND_SHORT_AFTER_BANK", "HAND_WAIT", "HAND_CAN_BUILD", "ENGINES")
_KINDS = [kind for kind in Kind if not Kind.GIVE <= kind <= Kind.PROPOSE]


def _names(name: str, width: int) -> list[str]:
    if width == 1:
        return [name]
    parts = (
        Resource
        if name in _BY_RESOURCE
        else Item
        if name in _BY_ITEM
        else _KINDS
        if name == "KIND"
        else None
    )
    return [f"{name}_{part}" for part in ([each.name for each in parts] if parts else range(width))]


ACTION_FEATURE_NAMES = tuple(
    name.lower()
    for prefix, columns in (("HAND_", list(Hand)), ("", list(Act)[1:]))
    for column in columns
    for name in _names(prefix + column.name, column.width)
)[: feature_counts(1)[2]]


def action_features(observations: Array, action_masks: Array, house: Any = None) -> Array:
    """What each legal action would do: float32, with a column for each of ACTION_FEATURE_NAMES.

    There is a row for each legal action, in the order of `numpy.nonzero(action_masks)`.
    """
    views, masks, houses = checked_batch(observations, action_masks, house)
    rows, actions = np.divmod(np.flatnonzero(masks), ACTIONS)
    no_forecast = np.zeros((len(views), SEATS), np.float32)
    features = Studies(views, houses, version=1).describe(rows, actions, no_forecast)
    return features[:, : len(ACTION_FEATURE_NAMES)] / np.float32(UNIT)
