"""A user's algorithm that changes nothing."""

from katan_agents.algorithms import PPO


class Unchanged(PPO):
    pass
