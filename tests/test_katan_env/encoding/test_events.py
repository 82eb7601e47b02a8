"""A seat's view of the events: what it holds, that it tells no secret, and who gives it."""

import copy

import numpy as np
import pytest
from helpers import CARD, RESOURCES, game_with, make_position, played_game
from pettingzoo.test import api_test

import katan_env
from katan_env import Event, Game, GameBatch, KatanError, SingleSeatEnv, SingleSeatVectorEnv

VICTIM = {"settlements": [8], "roads": ["8-12"]}


def window(game, seat, length=32):
    return game.observe(seat, events=length)["events"]


def last(game, seat):
    row = window(game, seat, 1)[0]
    found = {column.name.lower(): row[column.span].tolist() for column in Event}
    found = {name: it if len(it) > 1 else it[0] for name, it in found.items()}
    return found | {"kind": Event.KINDS[found["kind"]], "card": Event.CARDS[found["card"]]}


def robbery(card):
    victim = {**VICTIM, "hand": {"wool": 1, "ore": 1}}
    return game_with({}, {}, victim, phase="robber", moves=["robber 0", f"steal 2 = {card}"])


def test_seats_count_clockwise_from_the_one_that_looks():
    seen = [last(robbery("ore"), seat) for seat in range(4)]
    assert [(it["seat"], it["target"]) for it in seen] == [(0, 2), (3, 1), (2, 0), (1, 3)]
    assert {(it["kind"], it["place"]) for it in seen} == {("steal", 0)}


def test_only_the_thief_and_the_victim_see_a_stolen_card():
    ore, wool = robbery("ore"), robbery("wool")
    is_told = [not np.array_equal(window(ore, seat), window(wool, seat)) for seat in range(4)]
    assert is_told == [True, False, True, False]
    assert (last(ore, 2)["card"], last(ore, 2)["got"]) == ("ore", [0, 0, 0, 0, 1])
    assert (last(ore, 1)["card"], last(ore, 1)["got"]) == ("", [0] * 5)


def test_only_the_buyer_sees_a_bought_card():
    one, other = (
        game_with({"hand": CARD}, moves=[f"buy = {card}"]) for card in ("knight", "victory-point")
    )
    assert all(np.array_equal(window(one, seat), window(other, seat)) for seat in (1, 2, 3))
    assert (last(other, 0)["card"], last(other, 1)["gave"]) == ("victory-point", [0, 0, 1, 1, 1])


def test_a_move_that_was_forced_looks_like_one_that_was_chosen():
    """With a knight, the rival is asked whether to roll and to end its turn. Without, it is not."""
    views, steps = [], []
    for card in ("knight", "victory-point"):
        game = game_with({"hand": {"ore": 4}}, {"cards": {card: 1}}, seats=2)
        batch = GameBatch([game], seed=1, events=8)
        passive = [katan_env.actions.ids(katan_env.actions.Kind[it])[0] for it in ("END", "ROLL")]
        steps.append(0)
        while not steps[-1] or batch.actors[0]:
            batch.step([next(it for it in passive if batch.action_masks[0, it])])
            steps[-1] += 1
        views.append(batch.events[0].copy())
    assert steps[0] > steps[1]
    assert np.array_equal(*views)
    assert np.count_nonzero(views[0][:, Event.KIND]) == 4


def test_a_draft_is_no_event_until_it_is_proposed():
    game = game_with({"hand": {"wool": 1, "ore": 1}}, moves=["give wool", "give ore", "ask brick"])
    assert not window(game, 1).any()
    game.play("propose")
    assert last(game, 1).items() >= {"kind": "offer", "gave": [0, 0, 1, 0, 1]}.items()


def test_an_answer_has_the_terms_from_its_own_side():
    hands = ({"hand": {name: 2}} for name in ("wool", "ore", "ore", "brick"))
    game = game_with(*hands, moves=["offer 2 wool for 1 ore"])
    ore, wool, brick = [0, 0, 0, 0, 1], [0, 0, 2, 0, 0], [1, 0, 0, 0, 0]
    for move, target, gave, got in (
        ("decline", 0, ore, wool),
        ("accept", 0, ore, wool),
        ("counter 1 brick for 2 wool", 0, brick, wool),
        ("trade 3", 3, wool, brick),
    ):
        game.play(move)
        wanted = {"kind": move.split()[0], "target": target, "gave": gave, "got": got}
        assert last(game, 0).items() >= wanted.items()


@pytest.mark.parametrize("players", [2, 3, 4])
def test_events_tell_every_move_as_the_record_does(players):
    game = played_game(players, 1500, players=players)
    for seat in range(players):
        for seen, move in zip(game.history(seat), game.moves(), strict=True):
            assert seen == move or (
                move.startswith(("buy", "steal")) and seen == move.split(" =")[0]
            )


@pytest.mark.parametrize("settings", [{}, {"skip_forced": False, "players": 3, "threads": 2}])
def test_a_batch_shows_what_its_games_do_across_restarts(settings):
    batch = GameBatch(3, seed=0, events=12, history=True, max_turns=12, **settings)
    plain, restarts = GameBatch(3, seed=0, max_turns=12, **settings), 0
    for _ in range(300):
        for index, actor in enumerate(batch.actors):
            assert np.array_equal(batch.events[index], window(batch.game(index), actor, 12))
        batch.step(actions := batch.random_actions())
        plain.step(actions)
        restarts += batch.truncated.sum()
        assert not batch.events[batch.truncated].any()
    assert restarts
    assert np.array_equal(batch.observations, plain.observations)


def test_a_given_game_brings_its_events_and_a_copy_keeps_them():
    game = played_game(0, 60)
    batch = copy.deepcopy(GameBatch([game], events=32, skip_forced=False))
    assert np.array_equal(batch.events[0], window(game, game.actor))
    assert batch.events[0, :, Event.KIND].all()


def test_a_step_that_is_taken_back_leaves_no_event():
    batch = GameBatch(2, seed=0, events=4, reward=lambda transition: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        batch.step(batch.random_actions())
    assert not batch.events.any()


def test_each_environment_shows_a_seat_its_own_view():
    api_test(env := katan_env.env(events=6, max_turns=8), 200)
    parallel = katan_env.parallel_env(events=6)
    position = {"position": make_position(*[{"hand": dict.fromkeys(RESOURCES, 1)}] * 4)}
    env.reset(seed=0, options=position), parallel.reset(seed=0, options=position)
    assert not env.observe("player_0")["events"].any()
    env.step(buy := katan_env.actions.ids(katan_env.actions.Kind.BUY)[0])
    infos = parallel.step({"player_0": buy})[-1]
    for seat, agent in enumerate(env.agents):
        assert np.array_equal(env.observe(agent)["events"], window(env.game, seat, 6))
        assert np.array_equal(infos[agent]["events"], window(env.game, seat, 6))


def test_a_single_seat_gets_its_events_up_to_the_end():
    env, vector = SingleSeatEnv(seat=2, events=6, max_turns=5), SingleSeatVectorEnv(2, events=6)
    info, is_over = env.reset(seed=0)[1], False
    while not is_over:
        *_, is_over, info = env.step(info["action_mask"].argmax())
        assert np.array_equal(info["events"], window(env.game, 2, 6))
    assert np.array_equal(vector.reset(seed=0)[1]["events"][1], window(vector.game(1), 0, 6))


def test_events_that_cannot_be_given_are_refused():
    (batch := GameBatch(1, seed=0)).step(batch.random_actions())
    for ask, reason in (
        (lambda: window(batch.game(0), 0), "history=True"),
        (lambda: GameBatch(1, events=-1), "events must be from 0 to 4096"),
        (lambda: Game().observe(0, events=10**9), "events must be from 0 to 4096"),
    ):
        with pytest.raises(KatanError, match=reason):
            ask()
