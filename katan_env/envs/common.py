"""What the environments agree on: their options, and the mask of no choice."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..engine.action_ids import ACTIONS, FIRST_ID, Kind
from ..errors import KatanError, WrongType
from ..support import checks

ILLEGAL_ACTION_POLICIES = ("raise", "replace")

# For a seat that has nothing to decide. An empty mask makes a policy's probabilities NaN.
IDLE_MASK = (np.arange(ACTIONS) == FIRST_ID[Kind.END]).astype(np.int8)
IDLE_MASK.flags.writeable = False


class BadAttribute(KatanError, AttributeError):
    """Also an AttributeError, so that `hasattr` and its like still work."""


def cannot_set(name: object) -> BadAttribute:
    return BadAttribute(
        f"only opponents can be set, not {checks.brief(name)}; make a new environment instead"
    )


def reset_options(options: object, *other_keys: str) -> Mapping[str, Any]:
    """The options of a reset, which may hold a position and these other keys."""
    if not isinstance(options, Mapping | None):
        raise WrongType(f"options must be a mapping, not {checks.brief(options)}")
    for key in options or ():
        checks.one_of("reset option", key, ("position", *other_keys))
    return options or {}
