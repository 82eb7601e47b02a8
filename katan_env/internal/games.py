"""The arrays inside a `Game` or a `GameBatch`, its options, and who sits at it."""

from ..batch.batch import arrays_of, events_at, keep_events, place_games, recorder_of
from ..batch.kernels import derive_seeds
from ..batch.truth import TRUTH_SHAPE, cards_held
from ..encoding.worlds import sample_worlds
from ..game import game_from, history_of, states_of
from ..options import (
    ENVIRONMENT_OFFERS,
    OPTIONS,
    POINTS_FROM_BUILDINGS,
    PRESETS,
    SWITCHES,
    TABLES,
    checked_option,
    make_template,
    most_seats,
    option_from_text,
    write_options,
)
from ..position import read_position
from ..rewards import RewardFunction, seats_that_won, standings_of
from ..seating.asking import Asked, seat
from ..seating.blame import Explained, blame
from ..seating.players import (
    ask,
    ask_batch,
    call_new_game,
    calls_at_once,
    can_act,
    check_methods,
    has_memory,
    is_compiled,
    is_ours,
    name_of,
    new_player,
    one_way_seed,
    reseed,
    unwrapped,
)
from ..seating.seats import Seated, Seating
from ..seating.table import Table, asking_table, moves_seen_at
