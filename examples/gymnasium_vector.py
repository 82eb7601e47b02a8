"""Gymnasium's vector wrappers on `Katan-v1`, with random legal moves for the learner."""

import gymnasium
from gymnasium.wrappers.vector import NormalizeObservation, RecordEpisodeStatistics

games = gymnasium.make_vec("katan_env:Katan-v1", 16, offers_per_turn=0, points_to_win=5)
games = episodes = RecordEpisodeStatistics(NormalizeObservation(games))
games.action_space.seed(0)
observations, infos = games.reset(seed=0)
while len(episodes.return_queue) < 32:
    actions = games.action_space.sample(mask=tuple(infos["action_mask"]))
    observations, rewards, terminated, truncated, infos = games.step(actions)
returns = [int(each) for each in episodes.return_queue]
print(f"won {returns.count(1)} and lost {returns.count(-1)} of {len(returns)} games")
