"""The arrays inside a `Game` or a `GameBatch`, its options, and who sits at it."""

from ..batch.batch import arrays_of, events_at, keep_events, place_games, recorder_of
from ..batch.kernels import TRUTH_SHAPE, cards_held, derive_seeds
from ..encoding.sample import sample_worlds
from ..envs.common import reset_options
from ..envs.single_seat import SubEnv, assign
from ..game import game_from, history_of, states_of
from ..options import *
from ..position import read_position
from ..rewards import RewardFunction, seats_that_won, standings_of
from ..seating.asking import Asked, Seated, Seating, seat
from ..seating.players import *
from ..seating.players import Explained, blame
from ..seating.table import Table, asking_table, moves_seen_at
