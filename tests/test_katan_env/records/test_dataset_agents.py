"""A dataset says whose each decision was, and can keep those of one agent."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import SAMPLES

from katan_env import KatanError, Record, to_dataset

GAME = replace(Record.load(SAMPLES / "record-v1.katan"), names=("ann", "bob", "ann", "λ"))
ROWS = ("observations", "action_masks", "actions", "seats", "games", "outcomes", "final_points")


def deciders(data):
    return data["agent_names"][data["agents"]]


def test_each_row_names_the_agent_in_its_seat():
    shorter = Record(GAME.position, GAME.moves[:20])
    data = to_dataset([GAME, shorter])
    named = data["games"] == 0
    assert data["agent_names"].tolist() == ["ann", "bob", "λ", ""]
    assert (deciders(data)[named] == np.array(GAME.names)[data["seats"][named]]).all()
    assert set(deciders(data)[~named]) == {""}


@pytest.mark.parametrize("agent", ["ann", ["λ", "bob"]])
def test_one_agents_dataset_is_its_rows_of_the_whole(agent):
    records = [replace(GAME, moves=GAME.moves[:30], names=tuple("wxyz")), GAME]
    whole, part = to_dataset(records), to_dataset(records, agent=agent)
    is_kept = np.isin(deciders(whole), agent)
    assert 0 < is_kept.sum() < len(is_kept)
    assert all(np.array_equal(part[name], whole[name][is_kept]) for name in ROWS)
    assert (deciders(part) == deciders(whole)[is_kept]).all()


def test_an_agent_keeps_each_seat_that_it_had_in_copies_of_a_game_once():
    turned = replace(GAME, names=("ann", "ann", "bob", "bob"))
    with pytest.warns(UserWarning, match="dropped 1 of 2"):
        data = to_dataset([GAME, turned], agent="ann")
    whole = to_dataset([GAME])
    assert all(np.array_equal(data[name], whole[name][whole["seats"] < 3]) for name in ROWS)


@pytest.mark.parametrize(
    ("names", "agent", "reason"),
    [
        (GAME.names, "anne", "did you mean 'ann'"),
        ((), "ann", "name no agents"),
        (GAME.names, 3, "must be a name"),
        (("ann",), None, "expected 4 names"),
    ],
)
def test_an_agent_that_the_records_lack_is_refused(names, agent, reason):
    with pytest.raises(KatanError, match=reason):
        to_dataset([replace(GAME, names=names)], agent=agent)
