"""Records as a table of events."""

import csv
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from helpers import RESOURCES, SAMPLES, game_with, played_game

from katan_agents.cli import main
from katan_env import KatanError, Record, events

GAME = Record.of(played_game(0, 700), ["ann", "bob", "cy", "di"])


def cards(table, side):
    return np.stack([table[f"{side}_{name}"] for name in RESOURCES], axis=1)


def test_each_row_has_its_move_and_how_the_game_stood_before_it():
    table, games = events([GAME]), list(GAME.replay())
    gains = cards(table, "got") - cards(table, "gave")
    assert table["kind"].tolist() == [move.split()[0] for move in GAME.moves]
    assert {"steal", "trade", "counter", "bank", "discard"} <= set(table["kind"])
    for move, (before, after) in enumerate(pairwise(games)):
        row, seat = {name: column[move] for name, column in table.items()}, before.actor
        points = [before.public_points(each) for each in range(4)]
        lead = max(points) - sorted(points)[-2]
        assert (row["move"], row["turn"], row["phase"]) == (move, before.turns, before.phase)
        assert (row["seat"], row["agent"], row["points"]) == (seat, GAME.names[seat], points[seat])
        assert (row["lead"], row["leader"]) == (lead, np.argmax(points) if lead else -1)
        assert gains[move].tolist() == [
            after.hand(seat)[r] - before.hand(seat)[r] for r in RESOURCES
        ]
        if row["kind"] in ("steal", "trade"):
            target = int(GAME.moves[move].split()[1])
            assert (row["target"], row["target_agent"]) == (target, GAME.names[target])
            assert row["target_points"] == points[target]


def test_an_offer_moves_no_cards_and_its_draft_has_no_rows():
    moves = "give wool", "give ore", "ask brick", "propose", "decline"
    table = events([Record(game_with({"hand": {"wool": 1, "ore": 1}}).position(), moves)])
    assert (table["move"].tolist(), table["kind"].tolist()) == ([3, 4], ["offer", "decline"])
    assert cards(table, "offered").tolist() == cards(table, "asked")[::-1].tolist()
    assert (table["offered_ore"][0], cards(table, "gave").sum()) == (1, 0)


def test_talk_stands_before_the_move_that_followed_it():
    record = Record.load(SAMPLES / "record-v3-talk.katan")
    table = events([GAME, record])
    rows = np.flatnonzero(table["kind"] == "says")
    said = zip(table["move"][rows], table["seat"][rows], table["text"][rows], strict=True)
    assert tuple(said) == record.talk
    assert (np.diff(table["move"][table["game"] == 1]) >= 0).all()


def test_both_partners_have_won():
    record = Record.load(SAMPLES / "record-v4.katan")
    table = events([record])
    assert set(table["seat"][table["won"]]) == set(record.game().winners)


def test_no_records_give_the_columns_and_others_are_refused():
    assert {name: it.dtype for name, it in events([]).items()} == {
        name: it.dtype for name, it in events([GAME]).items()
    }
    with pytest.raises(KatanError, match="expected records"):
        events(["game.katan"])


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_names_and_talk_stay_text_in_a_file(tmp_path, suffix):
    names, out = ("=1+1", 'a,"b"\nc', "007", "λ\ud800"), tmp_path / f"events.{suffix}"
    record = replace(GAME, names=names, talk=((3, 1, "@cmd, now"),))
    record.save(tmp_path / "game.katan")
    parquet = pytest.importorskip("pyarrow.parquet")
    assert main(["events", str(tmp_path), "--out", str(out)]) == 0
    if suffix == "parquet":
        columns = {name: column.tolist() for name, column in events([record]).items()}
        assert parquet.read_table(out).to_pydict() == columns
        assert set(columns["agent"]) == {*names[:3], "λ\ufffd"}
        return
    with out.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row["agent"] for row in rows} == {"'=1+1", *names[1:3], "λ\ufffd"}
    assert (len(rows), rows[3]["text"]) == (len(GAME.moves) + 1, "'@cmd, now")


def test_a_wrong_record_leaves_the_old_file(tmp_path, capsys):
    GAME.save(tmp_path / "a.katan")
    (tmp_path / "b.katan").write_text("nonsense")
    (out := tmp_path / "events.csv").write_text("old")
    assert main(["events", str(tmp_path), "--out", str(out)]) == 2
    assert ("b.katan" in capsys.readouterr().err, out.read_text()) == (True, "old")
