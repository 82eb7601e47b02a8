"""Agents for katan_env, and the means to train and evaluate them.

The names in `__all__` are public, and later releases keep them. Submodules are internal.
"""

from .agent import Agent
from .evaluation.contests import evaluate, tournament
from .evaluation.report import AgentResult, Report
from .networks.checkpoint import InvalidCheckpoint
from .ppo.settings import TrainConfig
from .registry import load
from .runs.training import resume, train

__all__ = [
    "Agent",
    "AgentResult",
    "InvalidCheckpoint",
    "Report",
    "TrainConfig",
    "evaluate",
    "load",
    "resume",
    "tournament",
    "train",
]
