import numpy as np
import pytest
from helpers import played_game
from invariants import FAULTS, first_fault
from soak import soak

from katan_env.observation import House


@pytest.mark.slow
def test_a_short_soak_finds_no_fault():
    tally = soak(1500, seed=0)
    assert tally["won"] > 1400


def test_a_soak_stops_at_a_fault_and_names_it(monkeypatch):
    monkeypatch.setattr("soak.first_fault", lambda states, actions: (3, 2))
    with pytest.raises(AssertionError, match="resource cards are not conserved"):
        soak(1, seed=0)


def test_a_soak_stops_where_the_slow_oracle_differs(monkeypatch):
    monkeypatch.setattr("soak.misplaced_moves", lambda game: {"robber 3"})
    with pytest.raises(AssertionError, match=r"the oracle differs on .'robber 3'"):
        soak(1, seed=0)


@pytest.mark.parametrize(
    ("column", "fault"), [(House.SEA, "at sea"), (House.DICE_LEFT, "dice deck")]
)
def test_the_soak_would_notice_a_broken_house_rule(column, fault):
    states = played_game(0, moves=100, players=3, board="small", dice_deck=36)._states
    assert first_fault(states, np.zeros(1, np.int64)) == (0, 0)
    states[0]["house"][column.span] = 1
    assert fault in FAULTS[first_fault(states, np.zeros(1, np.int64))[1]]


@pytest.mark.parametrize(
    ("field", "value", "fault"),
    [
        ("legal", 0, "no move is legal"),
        ("bank", 19, "resource cards"),
        ("deck", 0, "development cards"),
        ("slack_above", -1, "card count"),
        ("road_counts", 1, "pieces"),
        ("road_lengths", 0, "road's length"),
        ("largest_army", 0, "award"),
        ("points_to_win", 2, "has not won"),
    ],
)
def test_the_soak_would_notice(field, value, fault):
    states, after_a_build = played_game(0, moves=100)._states, np.zeros(1, np.int64)
    assert first_fault(states, after_a_build) == (0, 0)
    (states["options"] if field == "points_to_win" else states)[field] = value
    assert fault in FAULTS[first_fault(states, after_a_build)[1]]
