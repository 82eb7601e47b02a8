import pickle

import numpy as np
import pettingzoo
import pytest
from helpers import pick, with_seeded_actions
from pettingzoo.test import parallel_api_test, parallel_seed_test

import katan_env
from katan_env import IllegalMove, KatanError, observation

QUICK = {"offers_per_turn": 0, "points_to_win": 3}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("options", [QUICK, {"players": 2, "max_turns": 8}], ids=str)
def test_pettingzoos_parallel_tests_pass_over_whole_games(options):
    env = pettingzoo.make("parallel", "katan-v0", **options)
    parallel_api_test(with_seeded_actions(env), num_cycles=10_000)
    assert env.agents == []
    parallel_seed_test(lambda: katan_env.parallel_env(on_illegal="replace", **options))


def test_it_plays_the_game_of_the_aec_environment():
    options = {"players": 3, "points_to_win": 3, "offers_per_turn": 1, "shaping": 0.5}
    env, aec = katan_env.parallel_env(**options), katan_env.env(**options)
    (seen, infos), random = env.reset(seed=2), np.random.default_rng(0)
    aec.reset(seed=2)
    while env.agents:
        actor = aec.agent_selection
        assert [agent for agent in env.agents if infos[agent]["is_actor"]] == [actor]
        assert np.array_equal(infos[actor]["action_mask"], aec.observe(actor)["action_mask"])
        action = pick(infos[actor]["action_mask"], random)
        seen, *results, infos = env.step(dict.fromkeys(env.agents, -1) | {actor: action})
        aec.step(action)
        assert results == [aec.rewards, aec.terminations, aec.truncations]
        for agent in aec.agents:
            assert np.array_equal(seen[agent], observation.scaled(aec.observe(agent)))
            assert infos[agent]["action_mask"].any()
            assert aec.infos[agent].items() <= infos[agent].items()
    assert env.game.winner is not None
    assert np.allclose(env.state(), aec.state() / aec.state_space.high)


def test_bad_actions_are_named_and_change_nothing():
    env = katan_env.parallel_env(scaled=False)
    with pytest.raises(KatanError, match="reset"):
        env.step({})
    seen, _ = env.reset(seed=0)
    assert env.observation_space("player_0").contains(seen["player_0"])
    actor, twin = f"player_{env.game.actor}", pickle.loads(pickle.dumps(env))
    with pytest.raises(KatanError, match=f"{actor} is to decide"):
        env.step({})
    with pytest.raises(KatanError, match="must map agents"):
        env.step([0, 0, 0, 0])
    with pytest.raises(IllegalMove):
        env.step({actor: 373})
    assert np.array_equal(env.step({actor: 0})[0][actor], twin.step({actor: 0})[0][actor])
