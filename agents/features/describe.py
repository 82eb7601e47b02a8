"""The features of actions, for users' own networks."""

import numpy as np

from katan_env.errors import KatanError
from katan_env.internal.engine import ACTIONS, STATE, Item, Kind, Resource, kernel, rebuild, zeros
from katan_env.support.arrays import Array

from ..agent import checked_batch
from .actions import write_action
from .schema import UNIT, Act, Hand, feature_counts
from .survey import SURVEY, take_survey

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


def action_features(observations: Array, action_masks: Array) -> Array:
    """What each legal action would do: float32, with a column for each of ACTION_FEATURE_NAMES.

    There is a row for each legal action, in the order of `numpy.nonzero(action_masks)`.
    """
    views, masks = checked_batch(observations, action_masks)
    features = np.zeros((np.count_nonzero(masks), len(ACTION_FEATURE_NAMES)), np.int8)
    if (row := _describe(views, masks, features)) >= 0:
        raise KatanError(f"no game gives the observation in row {row}")
    return features / np.float32(UNIT)


@kernel
def _describe(views: Array, masks: Array, features: Array) -> int:
    state, survey, written = zeros(1, STATE)[0], zeros(1, SURVEY)[0], 0
    for row in range(len(views)):
        if not rebuild(views[row], state):
            return row
        take_survey(views[row], state, survey)
        for action in range(ACTIONS):
            if masks[row, action]:
                write_action(views[row], state, survey, action, features[written])
                written += 1
    return -1
