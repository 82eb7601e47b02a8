"""Contests whose games start from a folder of positions."""

import json
from collections import Counter

import pytest
from helpers import CITY, katan_json, make_position

import katan_agents
from katan_agents.evaluation.starts import read_positions, start_from
from katan_env import KatanError, Record

NEARLY_WON = {"settlements": [0], "cities": [21], "hand": CITY}, {"settlements": [53]}


@pytest.fixture
def save(tmp_path):
    def save(**positions):
        (folder := tmp_path / "ends").mkdir(exist_ok=True)
        for name, keys in positions.items():
            position = make_position(*NEARLY_WON, **{"seats": 2, "points_to_win": 4, **keys})
            (folder / f"{name}.json").write_text(f"# typed\n{json.dumps(position)}")
        return folder

    return save


def test_every_agent_gets_every_seat_of_every_position(save, tmp_path):
    folder = save(a={"turns": 10}, b={"turns": 20, "hand_limit": 9}, c={"turns": 30, "active": 1})
    report = katan_agents.evaluate(
        "greedy", "haggler", 54, positions=folder, dice_deck=24, record_to=tmp_path / "games"
    )
    records = list(map(Record.load, (tmp_path / "games").iterdir()))
    played = Counter((each.position["turns"], each.names[0]) for each in records)
    assert played == {(turns, name): 9 for turns in (10, 20, 30) for name in ("greedy", "haggler")}
    assert len({each.moves for each in records if each.position["turns"] == 30}) > 4  # new dice
    assert (
        sum(each.names[each.game().winner] == "greedy" for each in records) == report.agents[0].wins
    )
    assert (report.options["players"], report.options["dice_deck"]) == (2, 24)
    assert "hand_limit" not in report.options


@pytest.mark.parametrize("words", [["evaluate", "greedy"], ["tournament", "greedy", "haggler"]])
def test_the_commands_take_a_folder(words, save, capsys):
    flags = "--positions", save(a={}), "--games", 8, "--processes", 1
    assert [each["wins"] for each in katan_json(capsys, *words, *flags)["agents"]] == [4, 4]


@pytest.mark.parametrize(
    ("keys", "options", "reason"),
    [
        ({"seats": 3}, {}, r"one number of players, but .*a.json has 2 and .*b.json has 3"),
        ({}, {"players": 3}, "a.json: it has 2 players, not 3"),
        ({}, {"points_to_win": 10}, "a.json: the position has points_to_win=4"),
        ({"turns": 30}, {"max_turns": 30}, "b.json: it is at turn 30, and max_turns is 30"),
        ({"phase": "lunch"}, {}, "b.json: unknown phase"),
        ({}, {"dice_dek": 1}, "did you mean 'dice_deck'"),
    ],
)
def test_positions_that_do_not_fit_are_named(keys, options, reason, save):
    with pytest.raises(KatanError, match=reason):
        katan_agents.evaluate("greedy", games=2, positions=save(a={}, b=keys), **options)


def test_no_position_is_left_out_in_silence(save):
    folder = save(a={"turns": 10}, b={"turns": 20})
    (folder / "late").mkdir()
    (folder / "b.json").rename(folder / "late" / "b.json")
    (folder / "c.json.txt").touch()
    with pytest.warns(UserWarning, match=r"c\.json\.txt is left out"):
        assert [each["turns"] for each in read_positions(folder).values()] == [10, 20]
    with pytest.warns(UserWarning, match="only 1 of the 2 positions.* need 4 games"):
        (folder / "c.json.txt").unlink()
        katan_agents.evaluate("greedy", games=2, positions=folder)


def test_a_position_that_can_end_before_any_choice_is_refused():
    def start(hand):
        seats = {"settlements": [0], "hand": hand}, {"cities": [21], "settlements": [40]}
        position = make_position(*seats, seats=2, points_to_win=3, rules="official", phase="roll")
        return start_from({"a.json": position}, "a.json", {"offers_per_turn": 0}, {})

    with pytest.raises(KatanError, match=r"a\.json: forced moves alone can end it"):
        start({})
    assert start(CITY).actor == 0


def test_a_journal_knows_its_positions_by_what_they_hold(save, tmp_path):
    settings = {"games": 2, "journal": tmp_path / "contest.jsonl"}
    katan_agents.evaluate("greedy", positions=save(a={}), **settings)
    katan_agents.evaluate("greedy", positions=save().rename(tmp_path / "moved"), **settings)
    with pytest.raises(KatanError, match=r"journal of another contest: .*positions"):
        katan_agents.evaluate("greedy", positions=save(a={"turns": 1}), **settings)


def test_a_report_says_that_the_island_was_small(capsys):
    flags = [
        "--board",
        "small",
        "--players",
        "2",
        "--friendly-robber",
        "2",
        "--games",
        "2",
        "--processes",
        "1",
    ]
    options = katan_json(capsys, "evaluate", "greedy", *flags)["options"]
    assert (options["board"], options["friendly_robber"]) == ("small", 2)
