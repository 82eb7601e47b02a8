"""Whether one agent or study wins more than another, on the same boards and dice."""

from dataclasses import dataclass
from typing import Any

from .intervals import difference_interval
from .scoreboard import Scoreboard, by_board, cautions, describe_each_length
from .tables import as_csv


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
        (wins, games), (other_wins, _) = map(by_board, self.scores)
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
            **{f"{key}_a": count for key, count in cautions(a).items()},
            **{f"{key}_b": count for key, count in cautions(b).items()},
        }
        return as_csv(row, [row.values()])

    def _findings(self) -> list[str]:
        (first, second), (low, high) = (each.name for each in self.scores), self.interval
        has_seeds = len(self.reports) > 2
        verdict = f"These games{' and seeds' * has_seeds} do not show which is stronger."
        if low > 0 or high < 0:
            verdict = f"{first if low > 0 else second} is the stronger at this table."
        return [
            describe_each_length([it for it in self.reports if it.truncated or not has_seeds]),
            f"{first} less {second}: {100 * self.difference:+.1f} percentage points "
            f"(95% interval {100 * low:+.1f} to {100 * high:+.1f})\n{verdict}",
        ]
