"""Several agents or studies, each against the same opponents on the same boards and dice."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from katan_env.support import Array

from .intervals import Interval, difference_interval, mean_interval
from .report import Report, rate_cells, win_cells, with_fallbacks
from .tables import Printable, Rows, rows_as_csv


@dataclass(frozen=True)
class Score:
    """How an agent did, or the runs of a study."""

    name: str
    """What the agent or the study is called."""
    seeds: tuple[int, ...]
    """Those of a study's runs. An agent has none."""
    reports: tuple[Report, ...]
    """What `evaluate` gives for each run, or for the agent."""
    unfinished: tuple[int, ...] = ()
    """Seeds that have not finished their training. They count only if no seed has."""

    @property
    def win_rates(self) -> list[float]:
        """One for each of `reports`."""
        return [report.agents[0].win_rate for report in self.reports]

    @property
    def win_rate(self) -> float:
        """The mean over a study's runs. With one seed, all is about that run alone."""
        return float(np.mean(self.win_rates))

    @property
    def interval(self) -> Interval:
        """95%. It covers the luck of the games, and the spread between a study's seeds."""
        return mean_interval(*wins_by_board(self))

    @property
    def truncated(self) -> int:
        """Games that ran into the turn limit."""
        return sum(report.truncated for report in self.reports)

    @property
    def fallbacks(self) -> int:
        """Decisions at which it was a `TextAgent` that named no legal move."""
        return sum(report.agents[0].fallbacks for report in self.reports)

    @property
    def opponent_fallbacks(self) -> int:
        """The same for its opponents."""
        return sum(agent.fallbacks for report in self.reports for agent in report.agents[1:])


@dataclass(frozen=True)
class Scoreboard(Printable):
    """Several agents or studies that played the same games. It prints as one table."""

    scores: list[Score]
    """One for each, in the order given."""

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
        """Whether it was cut short. It then has the games that all had finished."""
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
        keys = ["name", "seeds", "win_rate", "interval", "win_rates"]
        keys += ["truncated", "unfinished", "fallbacks", "opponent_fallbacks"]
        return {
            "scores": [{key: getattr(score, key) for key in keys} for score in self.scores],
            "games": self.games,
            "partial": self.partial,
            "reports": [report.to_dict() for report in self.reports],
        }

    def to_csv(self) -> str:
        """A row for each score."""
        return rows_as_csv(list(map(self._csv_row, self.scores)))

    def _csv_row(self, score: Score) -> dict[str, Any]:
        row = {"name": score.name, "seeds": len(score.seeds), "games": self.games}
        row |= {"win_rate": score.win_rate, "interval": score.interval}
        return row | {"truncated": score.truncated, "partial": self.partial} | _cautions(score)

    def _parts(self) -> list[str | Rows]:
        first = self.reports[0]
        opponents = ", ".join(it.name for it in first.agents[1:] if it.name != first.partner)
        has_study = any(score.seeds for score in self.scores)
        notes = [n for it in self.scores for n in notes_on_seeds(it.name, it.seeds, it.unfinished)]
        notes += [note for report in self.reports for note in report._footnotes()]
        agents = [score.reports[0].agents[0] for score in self.scores]
        rows = list(map(_row_over_seeds, self.scores) if has_study else map(win_cells, agents))
        return [
            f"{first._games_in_words()} each, against {opponents}",
            with_fallbacks(rows, agents),
            *self._findings(),
            "\n".join(dict.fromkeys(notes)),
        ]

    def _findings(self) -> list[str]:
        return [_describe_each_length([each for each in self.reports if each.truncated])]


@dataclass(frozen=True)
class Comparison(Scoreboard):
    """A `Scoreboard` of two, with their paired difference."""

    @property
    def difference(self) -> float:
        """The first one's win rate, less the second's."""
        return self.scores[0].win_rate - self.scores[1].win_rate

    @property
    def interval(self) -> Interval:
        """95%, from the differences board by board, and the spread between a study's seeds."""
        (wins, games), (other_wins, _) = map(wins_by_board, self.scores)
        return difference_interval(wins, other_wins, games)

    def to_dict(self) -> dict[str, Any]:
        """A scoreboard's, with `difference` and `interval`."""
        return {"difference": self.difference, "interval": self.interval, **super().to_dict()}

    def to_csv(self) -> str:
        """One row."""
        a, b = self.scores
        row = {"a": a.name, "b": b.name, "games": self.games}
        row["win_rate"] = {"a": a.win_rate, "b": b.win_rate}
        row |= {"difference": self.difference, "interval": self.interval, "partial": self.partial}
        row["truncated"] = {"a": a.truncated, "b": b.truncated}
        row["seeds"] = {"a": len(a.seeds), "b": len(b.seeds)}
        return rows_as_csv([row | _cautions(a, "_a") | _cautions(b, "_b")])

    def _findings(self) -> list[str]:
        names, has_seeds = [each.name for each in self.scores], len(self.reports) > 2
        return [
            _describe_each_length([it for it in self.reports if it.truncated or not has_seeds]),
            verdict(names, self.difference, self.interval, has_seeds, "at this table"),
        ]


def verdict(names: list[str], lead: float, interval: Interval, has_seeds: bool, where: str) -> str:
    (first, second), (low, high) = names, interval
    finding = f"These games{' and seeds' * has_seeds} do not show which is stronger."
    if low > 0 or high < 0:
        finding = f"{first if low > 0 else second} is the stronger {where}."
    return (
        f"{first} less {second}: {100 * lead:+.1f} percentage points "
        f"(95% interval {100 * low:+.1f} to {100 * high:+.1f})\n{finding}"
    )


def _cautions(score: Score, suffix: str = "") -> dict[str, int]:
    """The columns of a CSV file that say what a win rate is worth."""
    return {
        f"unfinished_seeds{suffix}": len(score.unfinished),
        f"decisions{suffix}": sum(report.agents[0].decisions for report in score.reports),
        f"fallbacks{suffix}": score.fallbacks,
        f"opponent_fallbacks{suffix}": score.opponent_fallbacks,
    }


def wins_by_board(score: Score) -> tuple[Array, Array]:
    """The wins by run and board, and how many games each run played on each board."""
    wins = []
    for report in score.reports:
        is_own = np.array([agent == report.agents[0].name for agent in report.results["agent"]])
        boards = np.array(report.results["board"])[is_own]
        wins.append(np.bincount(boards, np.array(report.results["won"])[is_own]))
    return np.array(wins), np.bincount(boards)


def _describe_each_length(reports: list[Report]) -> str:
    return "\n".join(f"{each.agents[0].name}: {each._lengths_in_words()}" for each in reports)


def _row_over_seeds(score: Score) -> dict[str, str]:
    rates = score.win_rates
    return {
        "agent": score.name + "*" * score.reports[0].agents[0].sees_all_cards,
        "seeds": str(len(score.seeds) or "-"),
        **rate_cells(score.win_rate, score.interval),
        "lowest and highest seed": f"{min(rates):.1%}, {max(rates):.1%}" if score.seeds else "-",
    }


def notes_on_seeds(name: str, seeds: Sequence[int], unfinished: Sequence[int]) -> Iterator[str]:
    if len(seeds) == 1:
        yield f"{name} has one seed, so its interval is about that run alone."
    elif seeds:
        yield "Over several seeds, a win rate is their mean, and an interval covers their spread."
    if unfinished:
        left, counted = (", ".join(map(str, each)) for each in (unfinished, seeds))
        yield f"{name} has unfinished seeds ({left}). Its figures are of seeds {counted}."
