"""Agents for katan_env, and the means to train and evaluate them.

The names in `__all__` are public, and later releases keep them. Submodules are internal.
"""

from .agent import Agent
from .analysis.entry import analyse
from .analysis.results import GameAnalysis, PositionAnalysis
from .evaluation.comparison import Comparison
from .evaluation.contests import compare, evaluate, tournament
from .evaluation.report import AgentResult, Report
from .networks.checkpoint import InvalidCheckpoint
from .players.text import TextAgent
from .ppo.settings import TrainConfig
from .registry import load
from .runs.training import resume, train

__all__ = [
    "Agent",
    "AgentResult",
    "Comparison",
    "GameAnalysis",
    "InvalidCheckpoint",
    "PositionAnalysis",
    "Report",
    "TextAgent",
    "TrainConfig",
    "analyse",
    "compare",
    "evaluate",
    "load",
    "resume",
    "tournament",
    "train",
]
