"""The arrays inside a `Game` or a `GameBatch`, for code that checks its own arguments."""

from ..batch.batch import arrays_of, name_seats
from ..batch.kernels import BatchArrays, derive_seeds
from ..batch.truth import TRUTH_SHAPE, cards_held
from ..game import game_from, states_of
from ..options import PRESETS, SWITCHES, make_template
from ..rewards import RewardFunction, standings_of
from ..seating import Seated, Seating, seat
