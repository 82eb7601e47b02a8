"""A seat's history and the talk, wherever games are played."""

import copy
import pickle
import tracemalloc

import gymnasium
import numpy as np
import pytest
from helpers import SAMPLES, game_with, pick, played_game

import katan_env
from katan_env import Game, GameBatch, InvalidRecord, KatanError, Record
from katan_env.internal.games import Seating, Table, seat
from katan_env.text.history import LONGEST_REMARK, renumbered


class Listener:
    """Keeps every table at which it has sat, and plays at random."""

    def __init__(self):
        self.tables, self.random = [], np.random.default_rng(0)

    def new_game(self, table):
        self.tables.append(table)
        return lambda seen: pick(seen["action_mask"], self.random)


@pytest.mark.parametrize("skip_forced", [False, True])
def test_an_environments_game_has_its_history(skip_forced):
    env, random = katan_env.env(skip_forced=skip_forced), np.random.default_rng(0)
    for seed in (0, 1):
        env.reset(seed=seed)
        twin = Game(seed=seed, offers_per_turn=3)
        for step in range(700):
            env.step(action := pick(env.last()[0]["action_mask"], random))
            twin.step(action)
            while skip_forced and (mask := twin.observe(twin.actor)["action_mask"]).sum() == 1:
                twin.step(mask.argmax())
            if step % 23 == 0:  # some of these are in the middle of composing an offer
                game, after = env.unwrapped.game, twin.copy()
                for each in (game, after):
                    each.step(twin.observe(twin.actor)["action_mask"].argmax())
                assert (game.history(1), game.moves()) == (after.history(1), after.moves())


def test_the_other_environments_and_their_copies_have_it_too():
    parallel, single = katan_env.parallel_env(), gymnasium.make("Katan-v1").unwrapped
    _, infos = parallel.reset(seed=0)
    parallel.step({agent: info["action_mask"].argmax() for agent, info in infos.items()})
    assert parallel.game.history(0) == ["settlement 0"]
    single.reset(seed=0)
    before = single.game.moves()
    for twin in (copy.deepcopy(single), pickle.loads(pickle.dumps(single))):
        for _ in range(9):
            twin.step(twin.action_masks().argmax())
        assert Record.of(twin.game).game().position() == twin.game.position()
        assert twin.game.start_position() == Game(seed=0, offers_per_turn=3).position()
    assert single.game.moves() == before


def test_a_batch_gives_a_whole_history_or_says_that_it_has_none():
    plain, kept = (GameBatch(2, seed=0, max_turns=2, history=on) for on in (False, True))
    twin = copy.copy(kept)
    while not kept.truncated[0]:
        for batch in (plain, kept):
            batch.step(batch.action_masks.argmax(axis=1))
    assert kept.game(0, final=True).history(0).count("end") == 2
    assert kept.game(0).history(0) == twin.game(0).history(0) == []
    with pytest.raises(KatanError, match="history=True"):
        plain.game(0, final=True).history(0)


def test_a_table_shows_its_own_game_as_its_seat_saw_it_even_after_the_next_has_begun(tmp_path):
    agent, batch = Listener(), GameBatch(2, seed=0, max_turns=120, record_to=tmp_path)
    seating, actions = Seating(batch, [seat(agent, batch)]), np.zeros(2, np.int64)
    seeds, due = batch.seeds, np.arange(2)
    while len(agent.tables) < 24:
        seating.sit_down(due, np.zeros((len(due), 4), np.int64))
        seating.choose(actions)
        batch.step(actions)
        due = np.flatnonzero(batch.terminated | batch.truncated)
    assert len({(table.game_number, table.seat) for table in agent.tables}) == 24
    for table in agent.tables[:8]:
        game = Record.load(tmp_path / f"game-{seeds[table.game_number]}.katan").game()
        assert table.history() == game.history(table.seat) != game.moves()
        assert (table.turns, table.max_turns) == (game.turns, 120)


def test_an_opponent_that_joins_late_reads_the_whole_game_and_can_talk():
    env, agent = gymnasium.make("Katan-v1").unwrapped, Listener()
    env.reset(seed=0)
    for _ in range(20):
        env.step(env.action_masks().argmax())
    env.opponents = [None, agent, None]
    (table,) = agent.tables
    table.say("Good evening")
    seen = env.game.history(2)
    assert (table.seat, table.history()) == (2, seen)
    assert [line[3:] for line in table.history(with_seats=True)] == seen
    assert env.game.talk() == table.talk() == [(len(seen), 2, "Good evening")]
    env.reset()
    assert (table.history(), agent.tables[1].talk(), agent.tables[1].game_number) == (seen, [], 1)


@pytest.mark.parametrize(
    ("new_game", "expected"),
    [
        (lambda: None, type(None)),
        (lambda where: where, Table),
        (lambda depth=3, table=None: table, Table),
        (lambda *, table: table, Table),
    ],
)
def test_new_game_gets_the_table_only_if_it_asks_for_it(new_game, expected):
    from katan_env.internal.games import call_new_game

    assert type(call_new_game(new_game, Table(Game(), 0))) is expected


def test_copies_of_a_game_share_its_past_and_not_its_future():
    game = played_game(0, 300)
    twin, moves = game.copy(), game.moves()
    twin.say(1, "only here")
    twin.play(twin.legal_moves()[0])
    assert (game.moves(), game.talk(), twin.moves()[:-1]) == (moves, [], moves)
    restored = pickle.loads(pickle.dumps(twin))
    assert (restored.moves(), restored.talk()) == (twin.moves(), twin.talk())


def test_the_games_of_a_replay_take_room_in_proportion_to_their_number():
    def size(count):
        record = Record(whole.position, whole.moves[:count])
        tracemalloc.start()
        games = list(record.replay())
        taken = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        return taken / len(games)

    whole = Record.of(played_game(0, 2000, offers_per_turn=0, points_to_win=20))
    assert size(2000) < 1.2 * size(200)


@pytest.mark.parametrize(
    "words",
    [
        'a "deal" # honest',
        "\u201ccurly\u201d, \u4ea4\u6613 \U0001f469\u200d\U0001f33e",
        "0: end",
        "\\",
    ],
)
def test_talk_stays_text_in_a_record(words):
    game = game_with({"hand": {"ore": 1}})
    game.say(3, words)
    game.play("end")
    game.say(1, f"x\n1: roll = 8\u2028{words}\0\u202e\ud800")
    record = Record.loads(text := Record.of(game).dumps())
    assert record.talk == ((0, 3, words), (1, 1, f"x 1: roll = 8 {words}"))
    assert (record.moves, record.dumps(), record.game().talk()) == (("end",), text, game.talk())
    assert [len(each.talk()) for each in record.replay()] == [1, 2]


def test_a_remark_is_cut_off_at_the_limit():
    game = Game()
    game.say(0, "a" * 10**6)
    game.say(0, " \n")
    assert game.talk() == [(0, 0, "a" * LONGEST_REMARK)]


@pytest.mark.parametrize(
    ("version", "line", "reason"),
    [
        (2, '0 says: "hi"', "with talk starts with 'katan-record 3'"),
        (3, '4 says: "hi"', "the seat that speaks must be a number from 0 to 3"),
        (3, '0 says: "hi', "as in JSON"),
        (3, '0 says: "hi" end', "as in JSON"),
        (3, "0 says: " + "a" * 301, "at most 300"),
    ],
)
def test_a_wrong_line_of_talk_is_refused(version, line, reason):
    _, *head = Record.of(Game(seed=0)).dumps().splitlines()
    with pytest.raises(InvalidRecord, match=f"line {len(head) + 2}: .*{reason}"):
        Record.loads("\n".join([f"katan-record {version}", *head, line]))


def test_the_sample_of_a_record_with_talk_opens():
    record = Record.load(SAMPLES / "record-v3-talk.katan")
    assert len(record.moves) == 4
    assert record.talk == (
        (0, 1, 'Corner 12 is mine, seat 2. # "Hands off"'),
        (2, 2, "Sch\u00f6n."),
        (4, 0, "Who has ore?"),
    )


def test_seats_in_talk_are_renumbered_and_other_numbers_are_not():
    words = "Seat 1, 2 ore for player three? seats 0, 1 and 2 want corner 3; P2 too; seat 12"
    assert renumbered(words, 1, 4) == (
        "Seat 2, 2 ore for player 0? seats 1, 2 and 3 want corner 3; P3 too; seat 12"
    )
    assert renumbered("seat 1 or seat 3", -1, 3) == "seat 0 or seat 3"


@pytest.mark.parametrize(
    "words",
    [
        "I will give any player 2 wool for 1 ore",
        "Each seat 1 card, or the leading player two sheep",
        "I pay the player 3 of my ore, and the other players 2 grain",
        "I offer every player 2:1, or another player 2 for 1",
    ],
)
def test_an_amount_after_a_described_player_is_no_seat(words):
    assert renumbered(words, 1, 4) == words


def test_a_seat_before_a_card_is_still_a_seat():
    words = "I give player {} wool, as I know that seat {} leads; block the seat {} ore hex"
    assert renumbered(words.format(1, 2, 3), 1, 4) == words.format(2, 3, 0)
