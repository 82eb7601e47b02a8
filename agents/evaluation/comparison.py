"""Whether one agent wins more than another, on the same boards and dice."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .intervals import difference_interval
from .report import Report, describe_games, describe_lengths, footnotes, win_cells
from .tables import as_csv, as_table


@dataclass(frozen=True)
class Comparison:
    difference: float
    """The first agent's win rate, less the second's."""
    interval: tuple[float, float]
    """95%, from the differences board by board."""
    reports: tuple[Report, Report]
    """What `evaluate` gives for each."""

    @property
    def games(self) -> int:
        """How many each of the two played."""
        return self.reports[0].games

    @property
    def partial(self) -> bool:
        return self.reports[0].partial

    @property
    def results(self) -> dict[str, list[Any]]:
        """The rows of both reports. The column `contender` says whose games a row belongs to."""
        first, second = (report.results for report in self.reports)
        contenders = [name for name in self._names() for _ in first["game"]]
        return {"contender": contenders, **{key: first[key] + second[key] for key in first}}

    def to_dict(self) -> dict[str, Any]:
        """Everything but `results`."""
        return {
            "difference": self.difference,
            "interval": self.interval,
            "games": self.games,
            "partial": self.partial,
            "reports": [report.to_dict() for report in self.reports],
        }

    def to_csv(self) -> str:
        """One row."""
        (a, b), (low, high) = self.reports, self.interval
        row = {
            **{"a": a.agents[0].name, "b": b.agents[0].name, "games": self.games},
            **{"win_rate_a": a.agents[0].win_rate, "win_rate_b": b.agents[0].win_rate},
            **{"difference": self.difference, "interval_low": low, "interval_high": high},
            **{"partial": self.partial, "truncated_a": a.truncated, "truncated_b": b.truncated},
        }
        return as_csv(row, [row.values()])

    def __str__(self) -> str:
        (first, second), (low, high) = self._names(), self.interval
        opponents = ", ".join(agent.name for agent in self.reports[0].agents[1:])
        verdict = "These games do not show which is stronger."
        if low > 0 or high < 0:
            verdict = f"{first if low > 0 else second} is the stronger at this table."
        parts = [
            f"{describe_games(self.reports[0])} each, against {opponents}",
            as_table([win_cells(report.agents[0]) for report in self.reports]),
            "\n".join(f"{each.agents[0].name}: {describe_lengths(each)}" for each in self.reports),
            f"{first} less {second}: {100 * self.difference:+.1f} percentage points "
            f"(95% interval {100 * low:+.1f} to {100 * high:+.1f})\n{verdict}",
            "\n".join(note for report in self.reports for note in footnotes(report)),
        ]
        return "\n\n".join(filter(None, parts))

    def _names(self) -> list[str]:
        return [report.agents[0].name for report in self.reports]


def compare_reports(first: Report, second: Report) -> Comparison:
    """Both must be of the same games."""
    (wins, games), (other_wins, _) = _by_board(first), _by_board(second)
    lead = wins - other_wins
    return Comparison(
        float(lead.sum() / games.sum()), difference_interval(lead, games), (first, second)
    )


def _by_board(report: Report) -> tuple[Any, Any]:
    """The first agent's wins and games."""
    results, name = report.results, report.agents[0].name
    is_own = np.array([agent == name for agent in results["agent"]])
    boards = np.array(results["board"])[is_own]
    return np.bincount(boards, np.array(results["won"])[is_own]), np.bincount(boards)
