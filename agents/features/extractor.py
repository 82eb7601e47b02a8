"""All the features of a decision, in two stages: the position's, and then each candidate's."""

from typing import Any

import numpy as np

from katan_env.internal import engine
from katan_env.internal.compiler import clear, compiled, kernel, zeros
from katan_env.internal.engine import HOUSE_SIZE, RESOURCES, SEATS, STATE, View
from katan_env.support import Array, KatanError

from . import candidates as listing
from .actions import write_action
from .candidates import CANDIDATE_ARGUMENT, CANDIDATE_KIND, CANDIDATES, rival_in, write_change
from .foresight import FORESIGHT, add_to_action, add_to_seat, add_to_table, look_ahead
from .prospects import PROSPECTS, add_prospects, add_prospects_of
from .schema import ACT_FEATURES, SEAT_FEATURES, TABLE_FEATURES
from .seats import write_seat, write_table
from .survey import SURVEY, Workspace, take_survey

SITUATION = np.dtype(
    [
        ("seats", "i1", (SEATS, SEAT_FEATURES)),
        ("table", "i1", TABLE_FEATURES),
        ("house", "i1", HOUSE_SIZE),
    ]
)
# What the first stage finds, and the second builds on. It must start as zeros.
WORKSPACE = np.dtype([("state", STATE), ("survey", SURVEY), *FORESIGHT, *PROSPECTS], align=True)


@compiled
def find_candidates(view: View, mask: Array, house: Array, version: int, candidates: Array) -> int:
    if version > 1:
        return listing.list_wider_candidates(view, mask, house, candidates)
    return listing.list_candidates(view, mask, candidates)


@compiled
def describe_position(
    view: View, house: Array, version: int, workspace: Workspace, situation: Any
) -> bool:
    """False for an impossible view."""
    state, survey = workspace.state, workspace.survey
    if not engine.rebuild(view, house, state):
        return False
    take_survey(view, state, survey)
    clear(situation)
    engine.write_house(state, situation.house)
    write_table(view, state, survey, situation.table)
    if version > 1:
        look_ahead(workspace)
        add_to_table(state, situation.table)
    for seat in range(state.options.players):
        row = situation.seats[seat]
        write_seat(view, state, survey, seat, row)
        if version > 1:
            add_to_seat(state, survey, workspace.races, workspace.plans, seat, row)
    if version > 2:
        add_prospects(workspace, situation.seats, situation.table)
    return True


@compiled
def describe_candidate(
    view: View, version: int, workspace: Workspace, forecast: Array, candidate: int, row: Array
) -> None:
    """`forecast` is the network's own, which says whom it pays most to hinder: never a partner."""
    state, survey = workspace.state, workspace.survey
    win_chances, change = zeros(SEATS, np.float32), zeros(RESOURCES, np.float32)
    for seat in range(SEATS):
        win_chances[seat] = 0 if engine.are_allies(state, seat, 0) else forecast[seat]
    for slot in range(ACT_FEATURES):
        row[slot] = 0
    kind, argument = CANDIDATE_KIND[candidate], CANDIDATE_ARGUMENT[candidate]
    write_change(state, survey, kind, argument, change)
    move = kind, argument, rival_in(state, kind, argument), change
    write_action(view, state, survey, move, row)
    if version > 1:
        add_to_action(view, workspace, win_chances, move, row)
    if version > 2:
        add_prospects_of(view, workspace, win_chances, move, row)


class FeatureExtractor:
    """Both stages for many decisions, from Python. The arrays must have been checked."""

    def __init__(self, views: Array, houses: Array, version: int) -> None:
        self._views, self._houses, self._version = views, houses, version
        self._workspaces = np.zeros(len(views), WORKSPACE)
        self.situations = np.empty(len(views), SITUATION)
        row = _describe_positions(views, houses, version, self._workspaces, self.situations)
        if row >= 0:
            raise KatanError(f"no game gives the observation in row {row}")

    def candidates(self, masks: Array) -> Array:
        """The row, the id and the next action id of each candidate, in the order of the rows."""
        found = np.empty((3, len(masks) * CANDIDATES), np.int64)
        return found[:, : _list_candidates(self._views, masks, self._houses, self._version, found)]

    def describe(self, rows: Array, candidates: Array, win_chances: Array) -> Array:
        features = np.empty((len(rows), ACT_FEATURES), np.int8)
        _describe_candidates(
            self._views, self._version, self._workspaces, win_chances, rows, candidates, features
        )
        return features


@kernel
def _describe_positions(
    views: Array, houses: Array, version: int, workspaces: Array, situations: Array
) -> int:
    for row in range(len(views)):
        workspace, situation = workspaces[row], situations[row]
        if not describe_position(views[row], houses[row], version, workspace, situation):
            return row
    return -1


@kernel
def _list_candidates(views: Array, masks: Array, houses: Array, version: int, found: Array) -> int:
    count, ids = 0, found[1]
    for row in range(len(views)):
        for _ in range(find_candidates(views[row], masks[row], houses[row], version, ids[count:])):
            found[0, count], found[2, count] = row, listing.next_action(views[row], ids[count])
            count += 1
    return count


@kernel
def _describe_candidates(
    views: Array,
    version: int,
    workspaces: Array,
    win_chances: Array,
    rows: Array,
    candidates: Array,
    features: Array,
) -> None:
    for index in range(len(rows)):
        row, candidate = rows[index], candidates[index]
        workspace, chances = workspaces[row], win_chances[row]
        describe_candidate(views[row], version, workspace, chances, candidate, features[index])
