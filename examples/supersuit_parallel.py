"""SuperSuit's wrappers on the parallel environment. Needs the supersuit extra."""

import supersuit

import katan_env

env = katan_env.parallel_env(players=3, offers_per_turn=0, points_to_win=5)
env = supersuit.normalize_obs_v0(env, env_min=-1, env_max=1)
env = supersuit.frame_stack_v1(supersuit.agent_indicator_v0(env), 2)
observations, infos = env.reset(seed=0)
for seat, agent in enumerate(env.agents):
    env.action_space(agent).seed(seat)
while env.agents:
    actions = {
        agent: env.action_space(agent).sample(infos[agent]["action_mask"]) for agent in env.agents
    }
    observations, rewards, terminations, truncations, infos = env.step(actions)
print(f"observations of shape {observations['player_0'].shape}, rewards {dict(rewards)}")
