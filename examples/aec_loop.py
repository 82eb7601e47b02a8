"""The PettingZoo loop, with a bot in one seat and random moves in the others."""

import katan_agents
import katan_env

bot = katan_agents.load("greedy", seed=0)
env = katan_env.env(players=3, rules="official", render_mode="ansi")
env.reset(seed=0)
for agent in env.agent_iter():
    observation, reward, terminated, truncated, info = env.last()
    if terminated or truncated:
        print(f"{agent}: {info['points']} points, reward {reward}")
        env.step(None)
    elif agent == "player_0":
        env.step(bot.act(observation))
    else:
        env.step(env.action_space(agent).sample(observation["action_mask"]))
print(env.render())
