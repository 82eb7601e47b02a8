import importlib
import pickle

import numpy as np
import pettingzoo
import pytest
from helpers import CARD, make_position, pick, with_seeded_actions
from pettingzoo.test import api_test, render_test, seed_test
from pettingzoo.utils import BaseWrapper

import katan_env
from katan_env import IllegalMove, InvalidPosition, KatanError, actions

state_tests = importlib.import_module("pettingzoo.test.state_test")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # PettingZoo's, about dict spaces
SETTINGS = [
    {"players": players, "rules": rules, "shaping": shaping}
    for players in (2, 3, 4)
    for rules, shaping in (("katan", 0.1 * (players == 3)), ("official", 0.1 * (players != 3)))
]


class Counting(BaseWrapper):
    """Notes whether a game was played to its end, since PettingZoo's tests stop quietly."""

    wins = 0

    def step(self, action):
        super().step(action)
        Counting.wins += action is not None and any(self.terminations.values())


def play_out(env, seed=0):
    """Each agent's total reward, and its last step."""
    random, totals, last = np.random.default_rng(seed), dict.fromkeys(env.agents, 0.0), {}
    for agent in env.agent_iter():
        seen, reward, terminated, truncated, _ = last[agent] = env.last()
        totals[agent] += reward
        env.step(None if terminated or truncated else pick(seen["action_mask"], random))
    return totals, last


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_pettingzoos_own_tests_pass_over_whole_games(settings):
    def make():
        return Counting(katan_env.env(**settings, offers_per_turn=0))

    Counting.wins = 0
    api_test(with_seeded_actions(make()), num_cycles=10_000)
    assert Counting.wins >= 1
    Counting.wins = 0
    seed_test(make, num_cycles=10_000)
    assert Counting.wins == 2


def test_pettingzoos_own_tests_pass_with_trade():
    Counting.wins = 0
    env = Counting(katan_env.env(points_to_win=4, shaping=0.1))
    api_test(with_seeded_actions(env), num_cycles=10_000)
    seed_test(lambda: Counting(katan_env.env(points_to_win=4)), num_cycles=10_000)
    assert Counting.wins >= 3


def test_pettingzoos_render_and_state_tests_pass():
    render_test(katan_env.env)
    env = katan_env.env(on_illegal="replace")
    state_tests.test_state_space(env)
    state_tests.test_state(env, 50)


def test_it_is_in_pettingzoos_registry():
    assert pettingzoo.make("aec", "katan-v0", players=3).possible_agents == [
        f"player_{n}" for n in range(3)
    ]


def test_the_winner_gets_one_and_the_others_minus_one():
    env = katan_env.env(offers_per_turn=1)
    env.reset(seed=1)
    totals, last = play_out(env)
    game = env.game
    assert totals == {f"player_{seat}": 1 if seat == game.winner else -1 for seat in range(4)}
    for seat in range(4):
        seen, _, terminated, truncated, info = last[f"player_{seat}"]
        assert (terminated, truncated, seen["action_mask"].any()) == (True, False, False)
        assert info == {"points": game.points(seat), "winner": game.winner, "illegal_action": 0}


def test_shaping_adds_up_to_the_true_points():
    env = katan_env.env(shaping=0.25, offers_per_turn=0)
    env.reset(seed=2)
    totals, _ = play_out(env)
    game = env.game
    assert any(game.points(seat) > game.public_points(seat) for seat in range(4))
    for seat in range(4):
        assert totals[f"player_{seat}"] == 0.25 * game.points(seat) + (
            1 if seat == game.winner else -1
        )


def test_a_hidden_point_shows_in_neither_info_nor_reward_before_the_end():
    env = katan_env.env(shaping=1.0)
    all_else = {"knight": 14, "road-building": 2, "plenty": 2, "monopoly": 2}
    env.reset(seed=0, options={"position": make_position({"hand": CARD}, {"cards": all_else})})
    env.step(actions.ids(actions.Kind.BUY)[0])
    assert (env.game.points(0), env.infos["player_0"]["points"], env.rewards["player_0"]) == (
        1,
        0,
        0,
    )


@pytest.mark.parametrize(
    "limit", [{"max_turns": 5}, {"max_decisions": 200, "offers_per_turn": None}]
)
def test_a_game_that_runs_too_long_is_truncated(limit):
    env = katan_env.env(**limit)
    env.reset(seed=0)
    for _ in env.agent_iter(1000):
        seen, reward, terminated, truncated, info = env.last()
        env.step(None if truncated else np.flatnonzero(seen["action_mask"])[-1])  # haggles forever
    assert (env.agents, reward, terminated, truncated, info["winner"]) == ([], 0, False, True, -1)


def test_decisions_out_of_turn_go_to_the_seat_that_must_make_them():
    env = katan_env.env()
    rival = {"hand": {"ore": 4, "wool": 4}, "discards": 4}
    env.reset(seed=0, options={"position": make_position({}, {}, rival, phase="discard")})
    assert env.agent_selection == "player_2"
    assert [env.observe(agent)["action_mask"].sum() for agent in env.agents] == [0, 0, 2, 0]


def test_forced_moves_are_skipped_only_on_request():
    for options in ({"skip_forced": True}, {}):
        env = katan_env.env(**options, offers_per_turn=0, max_turns=30)
        env.reset(seed=0)
        fewest = actions.SIZE
        while not env.truncations["player_0"]:
            mask = env.last()[0]["action_mask"]
            fewest = min(fewest, mask.sum())
            env.step(mask.argmax())
        assert fewest == 1 + bool(options)


def test_scaled_observations_keep_their_masks_and_fit_their_space():
    plain, scaled = katan_env.env(), katan_env.env(scaled=True)
    for env in (plain, scaled):
        env.reset(seed=0)
    for agent in plain.agents:
        whole, seen = plain.observe(agent), scaled.observe(agent)
        assert np.array_equal(seen["observation"], katan_env.observation.scaled(whole))
        assert np.array_equal(seen["action_mask"], whole["action_mask"])
        assert scaled.observation_space(agent).contains(seen)
    assert scaled.state_space.contains(scaled.state())
    assert np.allclose(scaled.state(), plain.state() / plain.state_space.high)


def test_what_a_wrapper_writes_into_rewards_and_infos_lasts_for_one_step():
    env = katan_env.env()
    env.reset(seed=0)
    for _ in range(4):
        env.rewards["player_0"] += 1
        env.infos["player_0"]["note"] = 1
        env.step(env.last()[0]["action_mask"].argmax())
        assert (env.rewards["player_0"], "note" in env.infos["player_0"]) == (0, False)


def test_state_shows_a_critic_what_no_seat_sees():
    env, states = katan_env.env(), []
    for card in ("knight", "plenty"):
        env.reset(seed=0, options={"position": make_position({}, {"cards": {card: 1}})})
        states.append(env.state())
    assert env.state_space.contains(states[0])
    assert np.flatnonzero(states[0] != states[1]).min() >= katan_env.observation.SIZE


def test_an_illegal_action_raises_and_changes_nothing_unless_tolerated():
    env, tolerant = katan_env.env(), katan_env.env(on_illegal="replace")
    for each in (env, tolerant):
        each.reset(seed=0)
    agent, before, end = env.agent_selection, env.game.position(), actions.ids(actions.Kind.END)[0]
    with pytest.raises(IllegalMove, match="must place a starting settlement"):
        env.step(end)
    assert env.game.position() == before
    tolerant.step(end)
    assert (tolerant.game.phase, tolerant.infos[agent]["illegal_action"]) == ("setup-road", 1)
    tolerant.step(tolerant.last()[0]["action_mask"].argmax())
    assert tolerant.infos[agent]["illegal_action"] == 0


@pytest.mark.parametrize(
    "use",
    [
        lambda e: e.step(0),
        lambda e: e.last(),
        lambda e: e.observe("player_0"),
        lambda e: e.state(),
        lambda e: list(e.agent_iter()),
    ],
)
def test_use_before_reset_says_so(use):
    with pytest.raises(KatanError, match="reset"):
        use(katan_env.env())


def test_a_refused_reset_keeps_the_game():
    env = katan_env.env()
    env.reset(seed=0)
    before = env.game.position()
    with pytest.raises(InvalidPosition, match="2 players, and the environment 4"):
        env.reset(options={"position": make_position(seats=2)})
    assert env.game.position() == before


def test_an_environment_pickles_in_mid_game():
    env = katan_env.env(offers_per_turn=0)
    env.reset(seed=4)
    for _ in range(50):
        env.step(env.last()[0]["action_mask"].argmax())
    twin = pickle.loads(pickle.dumps(env))
    assert play_out(twin)[0] == play_out(env)[0]
    assert twin.game.position() == env.game.position()


def test_infos_have_each_seats_points_and_stay_as_they_were_given():
    env, given = katan_env.env(players=3, points_to_win=4, offers_per_turn=0), []
    env.reset(seed=0)
    for agent in env.agent_iter():
        seen, _, is_over, _, info = env.last()
        points = env.game.points if is_over else env.game.public_points
        assert info == env.infos[agent]
        assert [each["points"] for each in env.infos.values()] == [
            points(int(name[-1])) for name in env.agents
        ]
        given.append((env.infos[agent], info.copy()))
        env.step(None if is_over else seen["action_mask"].argmax())
    assert all(kept == copied for kept, copied in given)
    env.reset()
    assert len(list(env.agent_iter(5))) == 5
