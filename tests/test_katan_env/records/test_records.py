import json
import re

import numpy as np
import pytest
from helpers import SAMPLES, game_with, make_position, played_game

import katan_agents
import katan_env
from katan_agents.cli import main
from katan_env import Game, GameBatch, InvalidPosition, InvalidRecord, Record, Rules
from katan_env.support.files import MAX_TEXT_BYTES

SAMPLE = (SAMPLES / "record-v1.katan").read_text()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"players": 2, "rules": "official", "offers_per_turn": None},
        {"rules": Rules(robber_on_desert=True), "points_to_win": 6, "hand_limit": 9},
    ],
    ids=str,
)
def test_a_record_replays_exactly_without_the_random_generator(options):
    game = played_game(1, moves=1200, **options)
    while game.position()["draft"]:  # a record holds whole moves only
        game.step(np.flatnonzero(game.observe(game.actor)["action_mask"])[-1])
    record = Record.loads(Record.of(game).dumps())
    assert record == Record.of(game)
    assert record.game(seed=999).position() == game.position()


def test_a_game_that_began_at_a_position_keeps_it_with_names_and_comments():
    game = game_with(
        {"hand": {"ore": 2}}, seats=2, moves=["give ore", "ask wool", "propose", "decline"]
    )
    record = Record(
        game.start_position(), tuple(game.moves()), ("Zoë: one", "two"), {1: "no # thanks"}
    )
    assert record.moves == ("offer 1 ore for 1 wool", "decline")
    assert Record.loads(record.dumps()) == record


@pytest.mark.parametrize("skip_forced", [True, False])
def test_a_batch_saves_every_game_that_ends(tmp_path, skip_forced):
    batch = GameBatch(
        3,
        seed=0,
        record_to=tmp_path,
        skip_forced=skip_forced,
        points_to_win=3,
        max_turns=40,
        offers_per_turn=1,
    )
    endings = {}
    while len(endings) < 8:
        batch.step(batch.random_actions())
        seeds = batch._arrays.finals["seed"]
        for game in np.flatnonzero(batch.terminated | batch.truncated):
            endings[f"game-{seeds[game]}.katan"] = batch.game(game, final=True).position()
    assert {
        path.name: Record.load(path).game().position() for path in tmp_path.iterdir()
    } == endings


def test_environments_save_records_and_never_over_an_earlier_one(tmp_path):
    env = katan_env.env(record_to=tmp_path, max_turns=4)
    single = katan_env.SingleSeatEnv(record_to=tmp_path, max_turns=4)
    env.reset(seed=0)
    single.reset(seed=0)
    while not env.truncations["player_0"]:
        env.step(env.last()[0]["action_mask"].argmax())
    while not single.step(single.action_masks().argmax())[3]:
        pass
    assert Record.load(tmp_path / "game-0.katan").game().position() == env.game.position()
    assert Record.load(tmp_path / "game-0-2.katan").game().position() == single.game.position()


def other_names(text):
    for ours, usual in (
        ("lumber", "wood"),
        ("wool", "sheep"),
        ("grain", "wheat"),
        ("brick", "clay"),
    ):
        text = text.replace(ours, usual)
    return text


RETYPINGS = {
    "upper case": lambda text: text.upper().encode(),
    "spaces": lambda text: re.sub("(?m)^| ", " \t ", text).encode(),
    "blank lines and comments": lambda text: (
        "# mine\n" + text.replace("\n", "\n\n  # note\n")
    ).encode(),
    "crlf and a mark": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "corners swapped": lambda text: re.sub(r"(\d+)-(\d+)", r"\2-\1", text).encode(),
    "other names": lambda text: other_names(text).replace("harbours", "harbors").encode(),
}


@pytest.mark.parametrize("retype", RETYPINGS.values(), ids=RETYPINGS)
def test_records_and_positions_read_the_same_however_they_are_typed(tmp_path, retype):
    (tmp_path / "game").write_bytes(retype(SAMPLE))
    clean, typed = Record.loads(SAMPLE), Record.load(tmp_path / "game")
    assert (typed.position, typed.moves) == (clean.position, clean.moves)
    position = make_position(
        {"roads": ["0-3"], "hand": {"wool": 1}, "cards": {"road-building": 1}},
        rolled=True,
        longest_road=None,
    )
    (tmp_path / "position").write_bytes(retype(json.dumps(position, indent=1)))
    assert (
        Game.from_position(katan_env.load_position(tmp_path / "position")).position()
        == Game.from_position(position).position()
    )


def test_seat_numbers_are_optional():
    assert Record.loads(re.sub(r"(?m)^\d: ", "", SAMPLE)) == Record.loads(SAMPLE)


@pytest.mark.parametrize(
    ("line", "text", "reason"),
    [
        (1, "my game", "starts with 'katan-record 1'"),
        (1, "katan-record 2", "version 2"),
        (2, "rules: oficial", "did you mean 'official'"),
        (3, "players: 7", "from 2 to 4"),
        (4, "point-to-win: 10", "did you mean 'points_to_win'"),
        (5, "players: 4", "given twice"),
        (7, "hexes: ore 10", "19 entries"),
        (12, "0: settlement 34", "it is seat 1's move"),
        (14, "settlement 28", "next to a settlement"),
        (28, "roll", "gives the outcome"),
        (29, "rules: katan", "before the moves"),
    ],
)
def test_a_wrong_line_is_reported_with_its_number_and_the_reason(line, text, reason):
    lines = SAMPLE.splitlines()
    lines[line - 1] = text
    with pytest.raises(InvalidRecord, match=f"line {line}: .*{reason}"):
        Record.loads("\n".join(lines))


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(500 * MAX_TEXT_BYTES)
    with pytest.raises(InvalidRecord, match="limit of 4 MiB"):
        Record.load(tmp_path / "huge")
    with pytest.raises(InvalidPosition, match="limit of 4 MiB"):
        katan_env.load_position(tmp_path / "huge")


def test_a_position_file_may_have_last_commas_and_whole_numbers_with_a_point(tmp_path):
    text = json.dumps(make_position({"hand": {"ore": 2.0}})).replace("]", ", // done\n]")
    (tmp_path / "position.json").write_text(text)
    assert katan_env.load_position(tmp_path / "position.json") == make_position(
        {"hand": {"ore": 2}}
    )


def test_a_position_file_names_its_wrong_line(tmp_path):
    (tmp_path / "position.json").write_text('{\n"rules": "katan",\n"robber" 3}')
    with pytest.raises(InvalidPosition, match=r"position\.json: line 3"):
        katan_env.load_position(tmp_path / "position.json")


def test_a_dataset_holds_the_decisions_that_the_environment_asked_for(tmp_path):
    agent, env, asked = katan_agents.load("greedy", seed=0), katan_env.env(record_to=tmp_path), []
    env.reset(seed=0)
    while not env.terminations["player_0"]:
        seen = env.last()[0]
        asked.append((*seen.values(), agent.act(seen), int(env.agent_selection[-1])))
        env.step(asked[-1][2])
    assert (
        main(
            [
                "dataset",
                str(tmp_path),
                str(tmp_path / "game-0.katan"),
                "--out",
                str(tmp_path / "d.npz"),
            ]
        )
        == 0
    )
    data, game = np.load(tmp_path / "d.npz"), env.game
    for name, column in zip(
        ("observations", "action_masks", "actions", "seats"), zip(*asked, strict=True), strict=True
    ):
        assert np.array_equal(data[name][data["games"] == 1], column)
    assert np.array_equal(data["outcomes"], np.where(data["seats"] == game.winner, 1, -1))
    assert np.array_equal(data["final_points"], [game.points(seat) for seat in data["seats"]])


def test_a_dataset_spells_out_a_rare_bundle_card_by_card():
    game = game_with({"hand": {"ore": 1, "wool": 1}}, moves=["offer 1 wool + 1 ore for 1 brick"])
    data = katan_env.to_dataset([Record.of(game)])
    assert [katan_env.actions.name(action) for action in data["actions"]] == [
        "give wool",
        "give ore",
        "ask brick",
        "propose",
    ]
    assert data["outcomes"].tolist() == [0] * 4
