"""The arrays inside a `Game` or a `GameBatch`, for code that checks its own arguments."""

from ..batch.batch import arrays_of, name_seats
from ..batch.kernels import BatchArrays, derive_seeds
from ..game import game_from, states_of
