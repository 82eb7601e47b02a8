"""Several agents or studies, each against the same opponents on the same boards and dice."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from katan_env.support.arrays import Array

from .intervals import difference_interval, mean_interval
from .report import (
    Report,
    describe_games,
    describe_lengths,
    footnotes,
    rate_cells,
    win_cells,
    with_fallbacks,
)
from .tables import Printable, Rows, as_csv


@dataclass(frozen=True)
class Score:
    """How an agent did, or the runs of a study."""

    name: str
    seeds: tuple[int, ...]
    """Those of a study's runs. An agent has none."""
    reports: tuple[Report, ...]
    """What `evaluate` gives for each run, or for the agent."""
    unfinished: tuple[int, ...] = ()
    """Seeds that have not finished their training. They count only if no seed has."""

    @property
    def win_rates(self) -> list[float]:
        return [report.agents[0].win_rate for report in self.reports]

    @property
    def win_rate(self) -> float:
        return float(np.mean(self.win_rates))

    @property
    def interval(self) -> tuple[float, float]:
        """95%. It covers the luck of the games, and the spread between a study's seeds."""
        return mean_interval(*_by_board(self))

    @property
    def truncated(self) -> int:
        return sum(report.truncated for report in self.reports)

    @property
    def fallbacks(self) -> int:
        """Decisions at which it was a `TextAgent` that named no legal move."""
        return sum(report.agents[0].fallbacks for report in self.reports)

    @property
    def opponent_fallbacks(self) -> int:
        return sum(agent.fallbacks for report in self.reports for agent in report.agents[1:])


@dataclass(frozen=True)
class Scoreboard(Printable):
    scores: list[Score]

    @property
    def reports(self) -> tuple[Report, ...]:
        """What `evaluate` gives for each agent, and for each run of a study."""
        return tuple(report for score in self.scores for report in score.reports)

    @property
    def games(self) -> int:
        """How many each of those played."""
        return self.reports[0].games

    @property
    def partial(self) -> bool:
        return self.reports[0].partial

    @property
    def results(self) -> dict[str, list[Any]]:
        """The rows of all reports. The column `contender` says whose games a row belongs to."""
        reports = self.reports
        return {
            "contender": [each.agents[0].name for each in reports for _ in each.results["game"]],
            **{k: [v for each in reports for v in each.results[k]] for k in reports[0].results},
        }

    def to_dict(self) -> dict[str, Any]:
        """Everything but `results`."""
        keys = (
            "name",
            "seeds",
            "win_rate",
            "interval",
            "win_rates",
            "truncated",
            "unfinished",
            "fallbacks",
            "opponent_fallbacks",
        )
        return {
            "scores": [{key: getattr(score, key) for key in keys} for score in self.scores],
            "games": self.games,
            "partial": self.partial,
            "reports": [report.to_dict() for report in self.reports],
        }

    def to_csv(self) -> str:
        """A row for each score."""
        rows = [
            {
                **{"name": score.name, "seeds": len(score.seeds), "games": self.games},
                "win_rate": score.win_rate,
                **dict(zip(("interval_low", "interval_high"), score.interval, strict=True)),
                **{"truncated": score.truncated, "partial": self.partial},
                **_cautions(score),
            }
            for score in self.scores
        ]
        return as_csv(rows[0], map(dict.values, rows))

    def _parts(self) -> list[str | Rows]:
        first = self.reports[0]
        opponents = ", ".join(it.name for it in first.agents[1:] if it.name != first.partner)
        has_study = any(score.seeds for score in self.scores)
        notes = [_note_on_seeds(score) for score in self.scores if score.seeds]
        notes += [_note_on_unfinished(score) for score in self.scores if score.unfinished]
        notes += [note for report in self.reports for note in footnotes(report)]
        agents = [score.reports[0].agents[0] for score in self.scores]
        rows = list(map(_row_over_seeds, self.scores) if has_study else map(win_cells, agents))
        return [
            f"{describe_games(first)} each, against {opponents}",
            with_fallbacks(rows, agents),
            *self._findings(),
            "\n".join(dict.fromkeys(notes)),
        ]

    def _findings(self) -> list[str]:
        return [_describe_each_length([each for each in self.reports if each.truncated])]


@dataclass(frozen=True)
class Comparison(Scoreboard):
    """A scoreboard of two."""

    @property
    def difference(self) -> float:
        """The first one's win rate, less the second's."""
        return self.scores[0].win_rate - self.scores[1].win_rate

    @property
    def interval(self) -> tuple[float, float]:
        """95%, from the differences board by board, and the spread between a study's seeds."""
        (wins, games), (other_wins, _) = map(_by_board, self.scores)
        return difference_interval(wins, other_wins, games)

    def to_dict(self) -> dict[str, Any]:
        return {"difference": self.difference, "interval": self.interval, **super().to_dict()}

    def to_csv(self) -> str:
        """One row."""
        (a, b), (low, high) = self.scores, self.interval
        row = {
            **{"a": a.name, "b": b.name, "games": self.games},
            **{"win_rate_a": a.win_rate, "win_rate_b": b.win_rate},
            **{"difference": self.difference, "interval_low": low, "interval_high": high},
            **{"partial": self.partial, "truncated_a": a.truncated, "truncated_b": b.truncated},
            **{"seeds_a": len(a.seeds), "seeds_b": len(b.seeds)},
            **{f"{key}_a": count for key, count in _cautions(a).items()},
            **{f"{key}_b": count for key, count in _cautions(b).items()},
        }
        return as_csv(row, [row.values()])

    def _findings(self) -> list[str]:
        (first, second), (low, high) = (each.name for each in self.scores), self.interval
        has_seeds = len(self.reports) > 2
        verdict = f"These games{' and seeds' * has_seeds} do not show which is stronger."
        if low > 0 or high < 0:
            verdict = f"{first if low > 0 else second} is the stronger at this table."
        return [
            _describe_each_length([it for it in self.reports if it.truncated or not has_seeds]),
            f"{first} less {second}: {100 * self.difference:+.1f} percentage points "
            f"(95% interval {100 * low:+.1f} to {100 * high:+.1f})\n{verdict}",
        ]


def _cautions(score: Score) -> dict[str, int]:
    """The columns of a CSV file that say what a win rate is worth."""
    return {
        "unfinished_seeds": len(score.unfinished),
        "decisions": sum(report.agents[0].decisions for report in score.reports),
        "fallbacks": score.fallbacks,
        "opponent_fallbacks": score.opponent_fallbacks,
    }


def _by_board(score: Score) -> tuple[Array, Array]:
    """The wins by run and board, and how many games each run played on each board."""
    wins = []
    for report in score.reports:
        is_own = np.array([agent == report.agents[0].name for agent in report.results["agent"]])
        boards = np.array(report.results["board"])[is_own]
        wins.append(np.bincount(boards, np.array(report.results["won"])[is_own]))
    return np.array(wins), np.bincount(boards)


def _describe_each_length(reports: list[Report]) -> str:
    return "\n".join(f"{each.agents[0].name}: {describe_lengths(each)}" for each in reports)


def _row_over_seeds(score: Score) -> dict[str, str]:
    rates = score.win_rates
    return {
        "agent": score.name + "*" * score.reports[0].agents[0].sees_all_cards,
        "seeds": str(len(score.seeds) or "-"),
        **rate_cells(score.win_rate, score.interval),
        "lowest and highest seed": f"{min(rates):.1%}, {max(rates):.1%}" if score.seeds else "-",
    }


def _note_on_unfinished(score: Score) -> str:
    unfinished, counted = (", ".join(map(str, each)) for each in (score.unfinished, score.seeds))
    return f"{score.name} has unfinished seeds ({unfinished}). Its figures are of seeds {counted}."


def _note_on_seeds(score: Score) -> str:
    if len(score.seeds) == 1:
        return f"{score.name} has one seed, so its interval is about that run alone."
    return "Over several seeds, a win rate is their mean, and an interval covers their spread."
