"""The Settlers of Catan for reinforcement learning.

The names in `__all__`, and those in the `__all__` of the three modules among them, are public:
later releases keep them. Other modules are internal.
"""

import gymnasium
import pettingzoo

from . import actions, observation, symmetry
from .batch.batch import GameBatch
from .batch.kernels import Truth
from .encoding.events import Event
from .encoding.schema import ENCODING_VERSION
from .envs.all_seats import KatanEnv, env, parallel_env
from .envs.single_seat import SingleSeatEnv, SingleSeatVectorEnv
from .errors import IllegalMove, InvalidPosition, InvalidRecord, KatanError
from .game import Game
from .options import Rules
from .position import load_position
from .records.dataset import save_dataset, to_dataset
from .records.events import events
from .records.record import Record
from .rewards import Standings, Transition

__version__ = "0.4.0"
__all__ = [
    "ENCODING_VERSION",
    "Event",
    "Game",
    "GameBatch",
    "IllegalMove",
    "InvalidPosition",
    "InvalidRecord",
    "KatanEnv",
    "KatanError",
    "Record",
    "Rules",
    "SingleSeatEnv",
    "SingleSeatVectorEnv",
    "Standings",
    "Transition",
    "Truth",
    "actions",
    "env",
    "events",
    "load_position",
    "observation",
    "parallel_env",
    "save_dataset",
    "symmetry",
    "to_dataset",
]

gymnasium.register(
    "Katan-v1",
    entry_point="katan_env:SingleSeatEnv",
    vector_entry_point="katan_env:SingleSeatVectorEnv",
)
pettingzoo.register("aec", "katan-v0", entry_point="katan_env:env")
pettingzoo.register("parallel", "katan-v0", entry_point="katan_env:parallel_env")
