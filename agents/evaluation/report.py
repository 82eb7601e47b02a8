"""What a set of games says about each agent."""

import csv
import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from openskill.models import PlackettLuce

from katan_env.support.arrays import Array

_Z = 1.959964


@dataclass(frozen=True)
class AgentResult:
    """Each seat that the agent took counts as a game, and its figures are means over them."""

    name: str
    games: int
    wins: int
    win_rate: float
    interval: tuple[float, float]
    """95%, allowing for the games that share a board and dice."""
    rating: float
    rating_sigma: float
    points: float
    points_from: dict[str, float]
    wins_by_seat: list[int]
    """By place in the turn order: first those won when it took the first turn."""
    games_by_seat: list[int]
    offers: float
    player_trades: float
    bank_trades: float
    decisions: int
    """In all its games together."""
    sees_all_cards: bool


@dataclass(frozen=True)
class Report:
    agents: list[AgentResult]
    games: int
    truncated: int
    """Games that ran into the turn limit. Nobody wins those."""
    turns: float
    seed: int
    options: dict[str, Any]
    replaced_moves: list[str]
    """Moves of `alphabeta` that our rules refused."""

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def to_csv(self) -> str:
        shared = {"total_games": self.games, "truncated": self.truncated, "turns": self.turns}
        rows = [{**_flatten(asdict(agent)), **shared} for agent in self.agents]
        text = io.StringIO()
        writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
        return text.getvalue()

    def __str__(self) -> str:
        settings = ", ".join(
            f"{key} {value}" for key, value in self.options.items() if key != "board"
        )
        lines = [
            f"{self.games} games ({settings}, seed {self.seed}): "
            f"{self.turns:.1f} turns on average, {self.truncated} truncated",
            "",
            *_table([_standing_row(agent) for agent in self.agents]),
            "",
            *_table([_style_row(agent) for agent in self.agents]),
        ]
        if outsiders := [agent for agent in self.agents if agent.sees_all_cards]:
            moves = sum(agent.decisions for agent in outsiders)
            lines += [
                "",
                f"* sees all cards; {len(self.replaced_moves)} of its {moves} moves replaced",
            ]
        return "\n".join(lines)


def _flatten(agent: Mapping[str, Any]) -> dict[str, Any]:
    row: dict[str, Any] = {}
    for key, value in agent.items():
        if key == "interval":
            value = dict(zip(("low", "high"), value, strict=True))
        elif isinstance(value, list):
            value = dict(enumerate(value, 1))
        row |= (
            {f"{key}_{k}": v for k, v in value.items()} if isinstance(value, dict) else {key: value}
        )
    return row


def _label(agent: AgentResult) -> str:
    return agent.name + "*" * agent.sees_all_cards


def _standing_row(agent: AgentResult) -> dict[str, str]:
    return {
        "agent": _label(agent),
        "games": str(agent.games),
        "wins": str(agent.wins),
        "win rate": f"{agent.win_rate:.1%}",
        "95% interval": f"{agent.interval[0]:.1%} to {agent.interval[1]:.1%}",
        "rating": f"{agent.rating:.1f} +/- {agent.rating_sigma:.1f}",
        "wins by turn order": "/".join(map(str, agent.wins_by_seat)),
    }


def _style_row(agent: AgentResult) -> dict[str, str]:
    short = ("settlements", "cities", "road", "army", "cards")
    means = {"points": agent.points, **dict(zip(short, agent.points_from.values(), strict=True))}
    means |= {"offers": agent.offers, "trades": agent.player_trades, "bank": agent.bank_trades}
    return {"per game": _label(agent), **{key: f"{mean:.2f}" for key, mean in means.items()}}


def _table(rows: Sequence[Mapping[str, str]]) -> list[str]:
    lines = [list(rows[0]), *(list(row.values()) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return [
        "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])
        for first, *rest in lines
    ]


def paired_interval(wins: Array, games: Array) -> tuple[float, float]:
    """Wilson's 95% interval for a win rate, given the wins and games of each deal.

    Games of one deal are not independent. The spread between deals gives the rate's variance, and
    that gives the number of independent games that these are worth.
    """
    total, deals = int(games.sum()), int((games > 0).sum())
    if not total:
        return 0.0, 1.0
    rate = float(wins.sum() / total)
    worth = float(deals)
    if 0 < rate < 1 and deals > 1:
        # One made-up deal of the widest spread keeps a few alike deals from claiming certainty.
        squares = ((wins - rate * games) ** 2).sum() + rate * (1 - rate) * (total / deals) ** 2
        worth = rate * (1 - rate) * total**2 * (deals - 1) / deals / float(squares)
    centre = (rate + _Z**2 / 2 / worth) / (1 + _Z**2 / worth)
    reach = _Z * math.sqrt(rate * (1 - rate) / worth + (_Z / 2 / worth) ** 2) / (1 + _Z**2 / worth)
    return max(min(centre - reach, rate), 0.0), min(max(centre + reach, rate), 1.0)


def _ratings(entrants: int, lineups: Array, results: Array) -> list[Any]:
    """OpenSkill's, from the order of finishing. An agent takes the update of each of its seats."""
    model = PlackettLuce(tau=0.0)
    ratings = [model.rating() for _ in range(entrants)]
    for lineup, result in zip(lineups.tolist(), results, strict=True):
        if result["winner"] < 0:
            continue
        before = [(ratings[entrant].mu, ratings[entrant].sigma) for entrant in lineup]
        ranks = [-float(points) for points in result["standing"]["points"][: len(lineup)]]
        ranks[result["winner"]] = min(ranks) - 1
        after = model.rate([[model.rating(*rating)] for rating in before], ranks=ranks)
        for entrant, (mu, sigma), (rated,) in zip(lineup, before, after, strict=True):
            ratings[entrant].mu += rated.mu - mu
            ratings[entrant].sigma *= rated.sigma / sigma
    return ratings


def summarise(
    names: Sequence[str], outsiders: Sequence[bool], lineups: Array, results: Array
) -> list[AgentResult]:
    ratings = _ratings(len(names), lineups, results)
    return [
        _summarise_one(name, is_outsider, rating, lineups == entrant, results)
        for entrant, (name, is_outsider, rating) in enumerate(
            zip(names, outsiders, ratings, strict=True)
        )
    ]


def _summarise_one(
    name: str, is_outsider: bool, rating: Any, is_seated: Array, results: Array
) -> AgentResult:
    players = is_seated.shape[1]
    games, seats = np.nonzero(is_seated)
    won = results["winner"][games] == seats
    deals, places = games // players, (seats - results["first"][games]) % players
    standing = results["standing"]

    def mean(values: Array) -> float:
        return float(values[games, seats].sum() / max(len(games), 1))

    return AgentResult(
        name=name,
        games=len(games),
        wins=int(won.sum()),
        win_rate=float(won.sum() / max(len(games), 1)),
        interval=paired_interval(np.bincount(deals, won), np.bincount(deals)),
        rating=rating.mu,
        rating_sigma=rating.sigma,
        points=mean(standing["points"]),
        points_from={
            "settlements": mean(standing["settlements"]),
            "cities": 2 * mean(standing["cities"]),
            "longest_road": 2 * mean(standing["longest_road"]),
            "largest_army": 2 * mean(standing["largest_army"]),
            "victory_point_cards": mean(standing["victory_point_cards"]),
        },
        wins_by_seat=np.bincount(places[won], minlength=players).tolist(),
        games_by_seat=np.bincount(places, minlength=players).tolist(),
        offers=mean(results["offers"]),
        player_trades=mean(results["player_trades"]),
        bank_trades=mean(results["bank_trades"]),
        decisions=int(results["decisions"][games, seats].sum()),
        sees_all_cards=is_outsider,
    )
