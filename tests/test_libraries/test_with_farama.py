import gymnasium
from gymnasium.wrappers.vector import NormalizeObservation, RecordEpisodeStatistics

import katan_agents
import katan_env


def test_a_bot_wins_the_pettingzoo_loop_against_random_moves():
    bot, ends = katan_agents.load("greedy", seed=0), {}
    env = katan_env.env(players=3, rules="official", render_mode="ansi")
    env.reset(seed=0)
    for seat, agent in enumerate(env.agents):
        env.action_space(agent).seed(seat)
    for agent in env.agent_iter():
        observation, reward, terminated, truncated, info = env.last()
        if terminated or truncated:
            ends[agent] = info["points"] >= 10, reward
            env.step(None)
        elif agent == "player_0":
            env.step(bot.act(observation))
        else:
            env.step(env.action_space(agent).sample(observation["action_mask"]))
    assert ends["player_0"] == (True, 1)
    assert env.render()


def test_gymnasiums_vector_wrappers_count_every_game_as_won_or_lost():
    games = gymnasium.make_vec("katan_env:Katan-v1", 16, offers_per_turn=0, points_to_win=4)
    games = RecordEpisodeStatistics(NormalizeObservation(games))
    games.action_space.seed(0)
    _, infos = games.reset(seed=0)
    while len(games.return_queue) < 32:
        *_, infos = games.step(games.action_space.sample(mask=tuple(infos["action_mask"])))
    returns = [int(each) for each in games.return_queue]
    assert 0 < returns.count(1) < returns.count(-1) == len(returns) - returns.count(1)
