"""Agents for katan_env, and the means to train and evaluate them.

The names in `__all__` are public, and later releases keep them. So are those of the modules
`algorithms`, `nn` and `sb3`, which load torch. Other modules are internal.
"""

import importlib
from typing import Any

from .agent import Agent
from .analysis.entry import analyse
from .analysis.results import GameAnalysis, PositionAnalysis
from .benchmarking.playing import benchmark
from .benchmarking.result import BenchmarkComparison, BenchmarkResult, ScenarioResult
from .evaluation.contests import compare, evaluate, tournament
from .evaluation.report import AgentResult, Report
from .evaluation.scoreboard import Comparison, Score, Scoreboard
from .networks.checkpoint import InvalidCheckpoint, save_network
from .players.text import Reply, Table, TextAgent
from .plots.learning_curves import plot
from .registry import load
from .returns import chain_advantages
from .training.config import TrainConfig
from .training.run import held_out_rules
from .training.study import resume, train

__all__ = [
    "Agent",
    "AgentResult",
    "BenchmarkComparison",
    "BenchmarkResult",
    "Comparison",
    "GameAnalysis",
    "InvalidCheckpoint",
    "PositionAnalysis",
    "Reply",
    "Report",
    "ScenarioResult",
    "Score",
    "Scoreboard",
    "Table",
    "TextAgent",
    "TrainConfig",
    "analyse",
    "benchmark",
    "chain_advantages",
    "compare",
    "evaluate",
    "held_out_rules",
    "load",
    "plot",
    "resume",
    "save_network",
    "tournament",
    "train",
]


def __getattr__(name: str) -> Any:
    if name in ("algorithms", "nn"):  # on first use, since they load torch
        return importlib.import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
