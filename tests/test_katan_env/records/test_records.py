import json
import re
import tracemalloc
from collections import Counter

import numpy as np
import pytest
from helpers import SAMPLES, game_with, make_position, played_game, random_play

import katan_agents
import katan_env
from katan_agents.cli import main
from katan_env import Game, GameBatch, IllegalMove, InvalidPosition, InvalidRecord, Record, Rules
from katan_env.batch.histories import Histories
from katan_env.game import states_of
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


def test_a_game_that_began_inside_a_draft_has_a_record_that_opens():
    player, draft = {"hand": {"ore": 2}}, {"gives": {"ore": 1}}
    game = game_with(player, draft=draft, moves=["give ore", "ask wool", "propose"])
    record = Record.loads(Record.of(game).dumps())
    assert record.moves == ("offer 2 ore for 1 wool",)
    assert record.game().position() == [*record.replay()][-1].position() == game.position()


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


def test_a_game_whose_step_went_unnoted_is_not_saved_as_another_game(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    batch = GameBatch(1, seed=0, record_to=tmp_path, max_turns=2)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Histories, "note_step", interrupt)
        batch.step(batch.random_actions())
    with pytest.raises(katan_env.KatanError, match="a step was interrupted"):
        for _ in range(200):
            batch.step(batch.random_actions())
    assert not list(tmp_path.iterdir())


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
        (1, "my game", "starts with 'katan-record 4'"),
        (1, "katan-record 5", "version 5"),
        (2, "rules: oficial", "did you mean 'official'"),
        (3, "players: 7", "from 2 to 4"),
        (4, "point-to-win: 10", "did you mean 'points_to_win'"),
        (5, "players: 4", "given twice"),
        (7, "hexes: ore 10", "19 entries"),
        (8, "harbours: 7-11 ore, any", "every harbour needs its edge"),
        (8, "harbours: 7-11 ore, 7-11 any", "edge 7-11 has two harbours"),
        (9, "order: 1, 0, 3, 3", "each seat once"),
        (9, "order: 1, 0, 2", "3 seats in order for 4 players"),
        (10, "names: a, b", "2 names for 4 players"),
        (12, "7: settlement 34", "not seat 7's"),
        (12, "0: settlement 34", "it is seat 1's move"),
        (14, "settlement 28", "next to a settlement"),
        (28, "roll", "gives the outcome"),
        (29, "rules: katan", "before the moves"),
        (12, "Ada says: Hello", "number of its seat, not with 'Ada says'"),
        (29, "Seat 1: end", "number of its seat, not with 'Seat 1'"),
        (29, "champion: Hello", "number of its seat, not with 'champion'"),
    ],
)
def test_a_wrong_line_is_reported_with_its_number_and_the_reason(line, text, reason):
    lines = SAMPLE.splitlines()
    lines[line - 1] = text
    with pytest.raises(InvalidRecord, match=f"line {line}: .*{reason}"):
        Record.loads("\n".join(lines))


def test_a_header_beside_a_position_is_reported_at_its_own_line():
    text = Record.of(game_with(moves=["end"])).dumps().replace("\n", "\nhand-limit: 9\n", 1)
    with pytest.raises(InvalidRecord, match=r"line 2: .*gives hand_limit inside it"):
        Record.loads(text)


def test_the_first_wrong_line_is_the_one_reported():
    lines = SAMPLE.splitlines()
    lines[13], lines[40] = "settlement 28", "setlement"
    with pytest.raises(InvalidRecord, match="line 14"):
        Record.loads("\n".join(lines))


TRIED_MOVES = [
    *(
        f"{verb} {seat}{card}"
        for verb, card in (("trade", ""), ("steal", " = ore"))
        for seat in "0123"
    ),
    *("buy = monopoly", "buy = knight", "roll = 7", "accept", "end", "give ore", "ask wool"),
    *(
        f"{verb} {terms}"
        for verb in ("offer", "counter")
        for terms in ("1 ore for 1 wool", "1 wool + 1 grain for 4 brick", "1 ore for 1 ore")
    ),
    *("propose", "offer 1 brick for " + " + ".join(["19 ore"] * 14)),
]


@pytest.mark.parametrize("players", [2, 4])
def test_a_record_takes_and_refuses_the_moves_that_a_game_does(players):
    def result(play):
        try:
            return play().position()
        except IllegalMove as error:
            return str(error)

    seen = Counter()
    for game in random_play(players, moves=1500, players=players):
        seen[stage := (game.phase, bool(states_of(game)["is_drafting"][0]))] += 1
        if seen[stage] in (1, 9, 30):
            position = game.position()
            for move in TRIED_MOVES:
                twin = game.copy()
                expected = result(lambda: twin.play(move) and twin)  # noqa: B023
                assert result(Record(position, (move,)).game) == expected
    assert {("steal", False), ("choose", False), ("answer", True), ("main", True)} <= set(seen)


@pytest.mark.parametrize(
    "name",
    [
        "ppo #1",
        "a, b",
        '"a"',
        '"a", \\ #',
        "\u201cA\u201d",
        " two  spaces",
        "",
        "a\nb\x00\u2028",
        "\udc80,",
    ],
    ids=ascii,
)
def test_any_name_survives_a_record(tmp_path, name):
    Record.of(Game(players=2, seed=0), [name, "Õie"]).save(tmp_path / "game")
    assert Record.load(tmp_path / "game").names == (name, "Õie")


def test_version_1_is_read_without_quoted_names_and_saved_as_the_newest():
    assert Record.loads(SAMPLE).dumps() == SAMPLE.replace("record 1", "record 2")
    text = re.sub("names: .*", 'names: "Õie", b, c, "d # e"', SAMPLE)
    assert Record.loads(text).names == ('"Õie"', "b", "c", '"d')


def test_version_2_takes_bare_and_quoted_names():
    text = re.sub("names: .*", "names: NAMES", SAMPLE.replace("record 1", "record 2"))
    record = Record.loads(text.replace("NAMES", 'Ada , "b, #2" ,c,d # "x", y'))
    assert record.names == ("Ada", "b, #2", "c", "d")
    with pytest.raises(InvalidRecord, match="line 10: a quoted name"):
        Record.loads(text.replace("NAMES", 'a, "b, c, d'))


def test_record_version_2():
    record = Record.load(SAMPLES / "record-v2.katan")
    assert record.names == ("ppo #1", "ppo, 2", "Õie")
    assert record.position["harbours"]["7-11"] == "any"
    assert (len(record.moves), record.notes) == (60, {0: "A first note.", 12: "Set-up\nis over."})
    assert record.dumps() == (SAMPLES / "record-v2.katan").read_text(encoding="utf-8")


def test_position_version_2():
    path = SAMPLES / "position-v2.json"
    position = Game.from_position(katan_env.load_position(path)).position()
    assert position == json.loads(path.read_text())
    assert position == Record.load(SAMPLES / "record-v2.katan").game().position()


def test_a_comment_on_a_line_of_its_own_is_kept_at_its_place():
    lines = SAMPLE.splitlines()
    lines[12:12] = ["  # Risky,", "", "# but why not?"]
    record = Record.loads("\n".join(["# A final", *lines, "# The end"]))
    assert record.notes == {0: "A final", 1: "Risky,\nbut why not?", 481: "The end"}
    assert record.comments == Record.loads(SAMPLE).comments
    assert Record.loads(record.dumps()).notes == record.notes


def test_trades_say_who_gave_what_to_whom():
    hands = {"ore": 7}, {"wool": 2}, {"brick": 1}
    moves = ["accept", "counter 1 brick for 2 ore", "trade 2", "bank ore grain"]
    moves += ["offer 1 ore for 1 wool", "accept", "decline", "withdraw"]
    moves += ["offer 1 grain + 1 ore for 2 wool", "accept", "decline", "trade 1"]
    position = make_position(
        *({"hand": hand} for hand in hands), seats=3, phase="answer", offer=[moves[4]]
    )
    assert Record(position, tuple(moves)).trades() == [
        (2, 0, 2, {"ore": 2}, {"brick": 1}),
        (11, 0, 1, {"grain": 1, "ore": 1}, {"wool": 2}),
    ]


@pytest.mark.parametrize(
    "keys", [{"robber": 0}, {"turns": 3}, {"longest_road": 0}, {"players": [{"knights": 1}, {}]}]
)
def test_a_set_up_that_headers_cannot_state_is_kept_whole(keys):
    game = Game.from_position({**make_position(phase="setup", seats=2), **keys})
    assert Record.loads(Record.of(game).dumps()).position == game.position()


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


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('{"players": [{"hand": {}, "hand": {}}]}', "'hand' is given twice"),
        ('{"hexes": ["é" # a comment\n\n"ore 3"]}', "line 3: not JSON: Missing a comma"),
        ("[" * 100_000, "not a position"),
        ("", "line 1: not JSON"),
    ],
    ids=["repeat", "comma", "deep", "empty"],
)
def test_a_position_file_that_is_not_json_says_why(tmp_path, text, reason):
    (tmp_path / "position.json").write_text(text, encoding="utf-8")
    with pytest.raises(InvalidPosition, match=reason):
        katan_env.load_position(tmp_path / "position.json")


def test_a_dataset_needs_little_more_memory_than_its_arrays():
    katan_env.to_dataset([whole := Record.loads(SAMPLE)])
    tracemalloc.start()
    data = katan_env.to_dataset(Record(whole.position, whole.moves[:-n]) for n in range(1, 21))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.2 * sum(array.nbytes for array in data.values())


def test_a_dataset_keeps_one_copy_of_a_game_and_counts_the_others():
    game = Record.loads(SAMPLE)
    renamed = Record(game.position, tuple(map(str.upper, game.moves)), tuple("abcd"), {0: "hm"})
    other_rules = Record({**game.position, "offers_per_turn": 9}, game.moves)
    shorter = Record(game.position, game.moves[:-1])
    with pytest.warns(UserWarning, match="dropped 2 of 5 records"):
        data = katan_env.to_dataset([game, renamed, other_rules, game, shorter])
    assert set(data["games"]) == {0, 2, 4}


def test_a_dataset_keeps_forced_moves_if_asked_and_may_be_empty():
    records = [Record.of(game_with(moves=moves)) for moves in ([], ["end", "roll = 8"])]
    assert katan_env.to_dataset(records)["observations"].shape == (0, 1227)
    data = katan_env.to_dataset(records, skip_forced=False)
    assert (data["seats"].tolist(), data["games"].tolist()) == ([0, 1], [1, 1])


def test_a_dataset_holds_the_decisions_that_the_environment_asked_for(tmp_path):
    agent, env, asked = (
        katan_agents.load("greedy", seed=0),
        katan_env.env(record_to=tmp_path, skip_forced=True),
        [],
    )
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
        assert np.array_equal(data[name][data["games"] == 0], column)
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
