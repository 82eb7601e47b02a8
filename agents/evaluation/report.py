"""What a set of games says about each agent."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from katan_env.internal.games import TABLES
from katan_env.internal.text import as_text

from .intervals import Interval
from .tables import Printable, Rows, rows_as_csv


@dataclass(frozen=True)
class AgentResult:
    """One agent's part of a `Report`. Each seat that it took counts as a game.

    Attributes:
        name: As given, but `champion` has its number, and an `hf:` name its commit.
        games: The seats that it took.
        wins: With a partner's wins.
        win_rate: From 0 to 1.
        interval: Wilson's 95% interval, which allows for the games that share a board and dice.
        rating: OpenSkill's Plackett-Luce rating, from the order of finishing.
        rating_sigma: The rating's standard deviation.
        points: Mean final points.
        points_from: Those, by their source.
        wins_by_seat: By place in the turn order.
        games_by_seat: The same for its games.
        offers: Mean for a game.
        player_trades: Mean for a game.
        bank_trades: Mean for a game.
        decisions: In all its games. A move with no alternative is played without asking.
        fallbacks: Of its decisions, those at which a `TextAgent` named no legal move.
        sees_all_cards: True for `alphabeta`.
        usage: A language model's totals of `replies`, retries included; of `replies_cut_off`,
            `replies_refused` and `replies_failed`; and of `prompt_tokens` and `completion_tokens`.
    """

    name: str
    games: int
    wins: int
    win_rate: float
    interval: Interval
    rating: float
    rating_sigma: float
    points: float
    points_from: dict[str, float]
    wins_by_seat: list[int]
    games_by_seat: list[int]
    offers: float
    player_trades: float
    bank_trades: float
    decisions: int
    fallbacks: int
    sees_all_cards: bool
    usage: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class TeamResult:
    games: int
    win_rate: float
    interval: Interval


@dataclass(frozen=True)
class Report(Printable):
    """What `evaluate` and `tournament` found. It prints as tables.

    Attributes:
        agents: The evaluated agent first, and then the others as they were given.
        games: How many were played.
        truncated: Games that ran into the turn limit. Nobody wins those.
        turns: The mean length of a game.
        seed: The contest's.
        options: The rules that all its games had.
        replaced_moves: Moves of `alphabeta` that our rules refused.
        partial: Whether the contest was cut short. All figures are then of the finished games.
        pairwise: `[a][b]` is how often `a` finished above `b` at one table. A tie counts as a
            half, and truncated games are left out.
        even: The win rate of an agent that is as strong as the others.
        partner: Who sat opposite the first agent, if that was not a copy of it.
        cross_play: With partners, `[a][b]` has that team's `games`, `win_rate` and `interval`.
        revisions: For each agent from the Hub, by its name here, the `hf:` name with its commit.
        results: Columns for `pandas.DataFrame`, with a row for each seat of each game, from which
            all else follows. docs/evaluation.md#read-the-results lists them.
    """

    agents: list[AgentResult]
    games: int
    truncated: int
    turns: float
    seed: int
    options: dict[str, Any]
    replaced_moves: list[str]
    partial: bool = False
    pairwise: dict[str, dict[str, float]] = field(default_factory=dict)
    even: float = 0.25
    partner: str | None = None
    cross_play: dict[str, dict[str, TeamResult]] = field(default_factory=dict)
    revisions: dict[str, str] = field(default_factory=dict)
    results: dict[str, list[Any]] = field(default_factory=dict, repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Everything but `results`, as `--json` prints it."""
        return {k: v for k, v in asdict(replace(self, results={})).items() if k != "results"}

    def to_csv(self) -> str:
        """A row for each agent. A name that would be a formula gets a leading apostrophe."""
        shared = {"total_games": self.games, "truncated": self.truncated, "turns": self.turns}
        shared["partial"] = self.partial
        rows: list[dict[str, Any]] = [asdict(agent) | shared for agent in self.agents]
        for row in rows if self.revisions else ():
            row["revision"] = self.revisions.get(row["name"], "")
        return rows_as_csv(rows)

    def _parts(self) -> list[str | Rows]:
        has_choice = any(len(teams) > 1 for teams in self.cross_play.values())
        return [
            f"{self._games_in_words()}: {self._lengths_in_words()}",
            with_fallbacks([_standing_row(agent) for agent in self.agents], self.agents),
            [_style_row(agent) for agent in self.agents],
            self._matrix("finishes above", self.pairwise, "{:.1%}".format),
            self._matrix("wins with partner", self.cross_play, _team_cell) if has_choice else [],
            "\n".join(self._footnotes()),
        ]

    def _matrix(self, title: str, by_pair: Mapping[str, Any], cell: Callable[[Any], str]) -> Rows:
        rows = []
        for index, agent in enumerate(self.agents, 1):
            rows.append({title: f"[{index}] {_label(agent)}"})
            own = by_pair.get(agent.name, {})
            for number, other in enumerate(self.agents, 1):
                rows[-1][f"[{number}]"] = cell(own[other.name]) if other.name in own else "-"
        return rows

    def _games_in_words(self) -> str:
        settings = [
            key if it is True else f"{key} [{as_text(it)}]" if key in TABLES else f"{key} {it}"
            for key, it in self.options.items()
        ]
        settings += [f"partner {self.partner}"] * bool(self.partner)
        start = "PARTIAL, stopped after " * self.partial
        return f"{start}{self.games} games ({', '.join(settings)}, seed {self.seed})"

    def _lengths_in_words(self) -> str:
        return f"{self.turns:.1f} turns on average, {self.truncated} truncated"

    def _footnotes(self) -> list[str]:
        notes = [f"Partners win together, so {self.even:.0%} is even."] * bool(self.cross_play)
        notes += [f"{name} is {it}" for name, it in self.revisions.items() if name != it]
        notes += [
            f"{it.name} played a fallback at {it.fallbacks} of its {it.decisions} decisions"
            for it in self.agents
            if it.fallbacks
        ]
        notes += [
            "{name} gave {replies} replies ({replies_cut_off} cut off, {replies_refused} refused, "
            "{replies_failed} failed), for {prompt_tokens} prompt and {completion_tokens} "
            "completion tokens".format(name=agent.name, **agent.usage)
            for agent in self.agents
            if any(count for key, count in agent.usage.items() if key != "replies")
        ]
        if outsiders := [agent for agent in self.agents if agent.sees_all_cards]:
            replaced, moves = len(self.replaced_moves), sum(agent.decisions for agent in outsiders)
            notes.append(f"* sees all cards; {replaced} of its {moves} moves replaced")
        return notes


def _label(agent: AgentResult) -> str:
    return agent.name + "*" * agent.sees_all_cards


def win_cells(agent: AgentResult) -> dict[str, str]:
    counts = {"agent": _label(agent), "games": str(agent.games), "wins": str(agent.wins)}
    return counts | rate_cells(agent.win_rate, agent.interval)


def with_fallbacks(rows: Rows, agents: Sequence[AgentResult]) -> Rows:
    """If there were any, they stand beside the win rates, since a table is copied without notes."""
    if not any(agent.fallbacks for agent in agents):
        return rows
    counts = (f"{agent.fallbacks} of {agent.decisions}" for agent in agents)
    return [{**row, "fallbacks": count} for row, count in zip(rows, counts, strict=True)]


def rate_cells(rate: float, interval: Interval) -> dict[str, str]:
    return {"win rate": f"{rate:.1%}", "95% interval": f"{interval[0]:.1%} to {interval[1]:.1%}"}


def _team_cell(team: TeamResult) -> str:
    return "{} ({})".format(*rate_cells(team.win_rate, team.interval).values())


def _standing_row(agent: AgentResult) -> dict[str, str]:
    return win_cells(agent) | {
        "rating": f"{agent.rating:.1f} +/- {agent.rating_sigma:.1f}",
        "wins by turn order": "/".join(map(str, agent.wins_by_seat)),
    }


def _style_row(agent: AgentResult) -> dict[str, str]:
    short = ("settlements", "cities", "road", "army", "cards")
    means = {"points": agent.points, **dict(zip(short, agent.points_from.values(), strict=True))}
    means |= {"offers": agent.offers, "trades": agent.player_trades, "bank": agent.bank_trades}
    return {"per game": _label(agent), **{key: f"{mean:.2f}" for key, mean in means.items()}}
