import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import BOARD, game_with

import katan_env
from katan_env import Game, GameBatch, IllegalMove, KatanError, Record

OUTPUTS = (
    "observations",
    "action_masks",
    "actors",
    "rewards",
    "terminated",
    "truncated",
    "winners",
)
QUICK = {"offers_per_turn": 0, "points_to_win": 4}


def outputs(batch):
    return [getattr(batch, name).tolist() for name in OUTPUTS]


def cities_pay(transition):
    return transition.rewards + transition.after.cities - transition.before.cities


@pytest.mark.parametrize(
    "options",
    [
        {**QUICK, "shaping": 0.1},
        {**QUICK, "players": 2, "skip_forced": False, "rules": "official"},
        {**QUICK, "players": 3, "reward": cities_pay},
        {"max_turns": 8},
    ],
    ids=["shaping", "forced moves asked", "own reward", "truncated"],
)
def test_a_batch_gives_the_results_of_the_aec_environment_game_after_game(options):
    options = {"skip_forced": True, **options}
    batch, env = GameBatch(3, seed=1, **options), katan_env.env(**options)
    env.reset(seed=int(batch.seeds[1]))
    endings = 0
    while endings < 3:
        seen = env.last()[0]
        assert env.agent_selection == f"player_{batch.actors[1]}"
        assert np.array_equal(seen["observation"], batch.observations[1])
        assert np.array_equal(seen["action_mask"], batch.action_masks[1])
        actions = batch.random_actions()
        batch.step(actions)
        env.step(actions[1])
        assert list(env.rewards.values()) == batch.rewards[1].tolist()
        assert env.terminations["player_0"] == batch.terminated[1]
        assert env.truncations["player_0"] == batch.truncated[1]
        if batch.terminated[1] or batch.truncated[1]:
            assert batch.game(1, final=True).position() == env.game.position()
            (last,) = batch.observe(1, np.arange(len(batch)) == 1, final=True)
            assert np.array_equal(last, env.observe("player_1")["observation"])
            env.reset()
            endings += 1


@pytest.mark.parametrize(("games", "threads"), [(200, 2), (5, 3)])
def test_threads_play_the_same_games(games, threads):
    alone, shared = (GameBatch(games, seed=2, threads=count, **QUICK) for count in (1, threads))
    for _ in range(400):
        shared._step_threads._steps_alone = min(
            shared._step_threads._steps_alone, shared._step_threads._seconds_alone == 0
        )
        for batch in (alone, shared):
            batch.step(batch.random_actions())
    assert shared._step_threads._progress["round"][0, 0] > 390  # the steps that were shared
    assert outputs(alone) == outputs(shared)


def test_random_actions_are_uniform_over_the_legal_ones():
    batch = GameBatch(1, seed=0)
    counts = np.bincount([batch.random_actions()[0] for _ in range(5400)])
    assert len(counts) == 54
    assert ((counts - 100) ** 2 / 100).sum() < 90.6  # the 99.9% point of chi squared


@pytest.mark.parametrize(
    ("actions", "reason"),
    [
        ([0, 181, 0], r"game 1: action 181 \(end\) is illegal: seat \d must place"),
        ([0, 0, 374], "game 2: an action must be from 0 to 373"),
        ([0, -1, 0], "game 1: an action must be from 0 to 373"),
        ([0, 0], r"shape \(3,\)"),
        ([0.0, 0.0, 0.0], "must be integers"),
        (None, "must be integers"),
    ],
)
def test_a_bad_action_changes_no_game(actions, reason):
    batch = GameBatch(3, seed=0)
    before = outputs(batch)
    with pytest.raises(KatanError, match=reason):
        batch.step(actions)
    assert outputs(batch) == before


@pytest.mark.parametrize(
    "reward", [lambda t: [1, 2], lambda t: t.rewards * np.nan, lambda t: 1 / 0]
)
def test_a_failing_reward_function_changes_no_game(reward):
    batch = GameBatch(3, seed=0, reward=reward)
    before = outputs(batch), batch.game(0).position()
    with pytest.raises((KatanError, ZeroDivisionError)):
        batch.step([0, 0, 0])
    assert (outputs(batch), batch.game(0).position()) == before


@pytest.mark.parametrize("restart", [True, False])
@pytest.mark.parametrize("limit", [QUICK, {"max_decisions": 1}], ids=["wins", "one move"])
def test_games_go_on_after_a_failed_reward_as_if_it_had_not_been_called(restart, limit):
    calls = []

    def every_other_call_fails(transition):
        calls.append(1)
        return cities_pay(transition) if len(calls) % 2 == 0 else 1 / 0

    steady, shaky = (
        GameBatch(4, seed=3, restart=restart, reward=reward, skip_forced=True, **limit)
        for reward in (cities_pay, every_other_call_fails)
    )
    endings, random = 0, np.random.default_rng(0)
    while endings < 4:
        actions, where = steady.random_actions(), random.random(4) < 0.8
        with pytest.raises(ZeroDivisionError):
            shaky.step(actions, where)
        assert outputs(shaky) == outputs(steady)
        ended = steady.terminated | steady.truncated
        assert np.array_equal(*(each.observe(0, ended, final=True) for each in (shaky, steady)))
        for batch in (steady, shaky):
            batch.step(actions, where)
        assert not steady.rewards[~where].any()
        endings += (steady.terminated | steady.truncated).sum()


def test_a_reward_function_may_keep_its_transitions():
    kept = []
    batch = GameBatch(1, seed=0, players=2, reward=lambda step: kept.append(step) or step.rewards)
    for _ in range(3):
        batch.step(batch.random_actions())
    assert [step.before.settlements.sum() for step in kept] == [0, 1, 1]
    assert [step.after.settlements.sum() for step in kept] == [1, 1, 2]


def test_a_reward_function_may_look_at_its_batch_but_not_step_it():
    def meddle(transition):
        assert batch.game(0).phase == "setup-road"
        batch.step(batch.random_actions())

    batch = GameBatch(1, seed=0, reward=meddle)
    with pytest.raises(KatanError, match="cannot step"):
        batch.step([0])
    assert batch.game(0).phase == "setup"


def test_a_second_thread_waits_for_the_step_and_is_then_checked_against_it():
    is_inside, may_leave = threading.Event(), threading.Event()

    def pause(transition):
        is_inside.set()
        may_leave.wait(60)
        return transition.rewards

    batch = GameBatch(1, seed=0, reward=pause)
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(batch.step, [0])
        is_inside.wait(60)
        second = pool.submit(batch.step, [0])
        GameBatch(1, seed=0).step([0])  # another batch is not held up
        with pytest.raises(TimeoutError):
            second.result(0.05)
        may_leave.set()
    assert (first.exception(), type(second.exception())) == (None, IllegalMove)


def test_two_threads_that_step_one_batch_damage_no_game():
    batch = GameBatch(256, seed=0)

    def play(where):
        for _ in range(300):
            batch.step(batch.random_actions(), where)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(play, [np.arange(256) % 2 == half for half in (0, 1)]))
    for index in range(0, 256, 5):
        game = Game.from_position(batch.game(index).position())  # refuses an impossible one
        assert np.array_equal(game.observe(game.actor)["action_mask"], batch.action_masks[index])


def test_an_unknown_keyword_is_refused_in_pythons_words_with_a_hint():
    with pytest.raises(TypeError, match="unexpected keyword argument 'shapin'; did you mean 'shap"):
        GameBatch(1, shapin=1)


def test_a_reward_function_sees_how_a_game_ended_not_its_successor():
    winner = game_with({"settlements": [0, 2], "hand": {"grain": 2, "ore": 3}}, points_to_win=3)
    batch = GameBatch([winner], reward=cities_pay)
    batch.step([54])
    assert batch.rewards.tolist() == [[2, -1, -1, -1]]
    assert batch.game(0).phase == "setup"


def test_where_steps_only_some_games():
    batch = GameBatch(2, seed=0)
    batch.step([0, 999], where=np.array([True, False]))
    assert [batch.game(index).phase for index in range(2)] == ["setup-road", "setup"]
    with pytest.raises(IllegalMove):
        batch.step([0, 0], where=np.array([True, False]))


def test_given_games_keep_their_own_options_and_board_across_restarts():
    batch = GameBatch([Game(2, board=BOARD, seed=0), Game(3, "official", seed=0)], max_decisions=5)
    first_board = batch.game(1).position()["hexes"]
    for _ in range(7):
        batch.step(batch.random_actions())
    small, large = batch.game(0).position(), batch.game(1).position()
    assert (len(small["players"]), small["hexes"]) == (2, BOARD["hexes"])
    assert (large["rules"], batch.rewards.shape) == ("official", (2, 3))
    assert large["hexes"] != first_board


def play_first_moves(batch, steps):
    for _ in range(steps):
        batch.step(batch.action_masks.argmax(axis=1))
    return [batch.game(index).position() for index in range(len(batch))]


def test_a_seed_gives_each_given_game_its_own_chance():
    game = Game(seed=0, offers_per_turn=0)
    first, again, other = (play_first_moves(GameBatch([game] * 4, seed=s), 80) for s in (1, 1, 2))
    assert first == again
    assert len({str(position) for position in first + other}) == 8
    assert {str(position["hexes"]) for position in first} == {str(game.position()["hexes"])}


@pytest.mark.parametrize("seed", [None, 3])
def test_a_given_game_goes_on_as_its_copy_with_that_seed_would(seed):
    game = Game(seed=0, offers_per_turn=0)
    game.step(0)
    batch = GameBatch([game] * 2, seed=seed, skip_forced=False)
    twin = game.copy(None if seed is None else batch.seeds[1])
    for _ in range(200):
        twin.step(twin.observe(twin.actor)["action_mask"].argmax())
    assert play_first_moves(batch, 200)[1] == twin.position()


def test_reseeded_games_replay_from_their_records_and_have_their_own_successors(tmp_path):
    batch = GameBatch([Game(seed=0)] * 3, seed=1, max_decisions=60, record_to=tmp_path)
    seeds, ends = batch.seeds, {}
    while len(ends) < 3:
        batch.step(batch.random_actions(), np.isin(range(3), list(ends), invert=True))
        ends |= {game: batch.game(game, final=True) for game in batch.truncated.nonzero()[0]}
    for game, end in ends.items():
        record = Record.load(tmp_path / f"game-{seeds[game]}.katan")
        assert record.game().position() == end.position()
        assert (
            batch.game(game).position()["hexes"] == Game(seed=batch.seeds[game]).position()["hexes"]
        )
    assert len(set(batch.seeds)) == 3


def test_without_restart_a_finished_game_stays_finished():
    batch, wins = GameBatch(8, seed=0, restart=False, **QUICK), 0
    while (batch.actors >= 0).any():
        batch.step(batch.random_actions())
        wins += batch.terminated.sum()
    assert (wins, batch.action_masks.any()) == (8, False)
    assert all(batch.game(index).winner is not None for index in range(8))


def test_observations_can_be_switched_off_and_still_be_asked_for():
    blind, seeing = GameBatch(4, seed=0, observations=False), GameBatch(4, seed=0)
    assert np.array_equal(blind.observe(blind.actors), seeing.observations)
    with pytest.raises(KatanError, match="observations=False"):
        blind.observations  # noqa: B018
    with pytest.raises(KatanError, match="seats must be"):
        blind.observe(4)


def test_a_batch_pickles():
    batch = GameBatch(16, seed=0, threads=2, **QUICK)
    twin = pickle.loads(pickle.dumps(batch))
    for _ in range(200):
        for each in (batch, twin):
            each.step(each.random_actions())
    assert outputs(twin) == outputs(batch)
