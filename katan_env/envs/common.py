"""What the environments agree on: their options, their first state, and the mask of no choice."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..batch.batch import SETTINGS
from ..engine.action_ids import ACTIONS, FIRST_ID, Kind
from ..errors import InvalidPosition, KatanError, WrongType
from ..options import ENVIRONMENT_OFFERS
from ..position import read_position
from ..support import checks
from ..support.arrays import Array

ILLEGAL_ACTION_POLICIES = ("raise", "replace")
ENDS_TOO_SOON = "the game ends before the learner has anything to decide"

# For a seat that has nothing to decide. An empty mask makes a policy's probabilities NaN.
IDLE_MASK = (np.arange(ACTIONS) == FIRST_ID[Kind.END]).astype(np.int8)
IDLE_MASK.flags.writeable = False


class BadAttribute(KatanError, AttributeError):
    """Also an AttributeError, so that `hasattr` and its like still work."""


def cannot_set(name: object) -> BadAttribute:
    return BadAttribute(
        f"only opponents can be set, not {checks.brief(name)}; make a new environment instead"
    )


def split_options(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those of the game, and the settings of its batch."""
    of_game = {name: value for name, value in options.items() if name not in SETTINGS}
    settings = {name: options[name] for name in SETTINGS if name in options}
    return {"offers_per_turn": ENVIRONMENT_OFFERS} | of_game, settings


def reset_options(options: object) -> Mapping[str, Any]:
    if not isinstance(options, Mapping | None):
        raise WrongType(f"options must be a mapping, not {checks.brief(options)}")
    return options or {}


def states_at(position: object, seed: int, options: Mapping[str, Any], players: int) -> Array:
    """A one-game state array, for an environment with this many players."""
    states = read_position(position, seed, options)
    if (found := states[0]["options"]["players"]) != players:
        raise InvalidPosition(f"the position has {found} players, and the environment {players}")
    return states
