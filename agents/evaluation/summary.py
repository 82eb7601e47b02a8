"""From finished games to a report: first a row for each seat, and from those all the figures."""

from collections.abc import Mapping, Sequence
from itertools import permutations
from typing import Any

import numpy as np

from katan_env.support.arrays import Array

from .entrants import ALPHABETA
from .intervals import paired_interval
from .matches import Block, BlockRunner, Played
from .report import AgentResult, Report, TeamResult
from .tally import ACTIVITY, USAGE

_POINTS_FOR_EACH = {
    "settlements": 1,
    "cities": 2,
    "longest_road": 2,
    "largest_army": 2,
    "victory_point_cards": 1,
}

Columns = Mapping[str, Array]  # each by game and seat


def make_report(runner: BlockRunner, whole: Block, played: Played, **particulars: Any) -> Report:
    """`whole` has all the games that were due. `particulars` are further fields of `Report`."""
    names, outsiders = runner.names, [each == ALPHABETA for each in runner.entrants]
    has_partners = "partners" in particulars["options"]
    columns = _columns(whole, played, has_partners)
    ratings = _ratings(len(names), columns)
    results = {key: column.ravel().tolist() for key, column in columns.items()}
    results["sees_all_cards"] = [int(outsiders[entrant]) for entrant in results["agent"]]
    results["agent"] = [names[entrant] for entrant in results["agent"]]
    agents = enumerate(zip(names, outsiders, ratings, strict=True))
    return Report(
        agents=[_summarise(columns, entrant, *about) for entrant, about in agents],
        games=len(played.games),
        truncated=int(columns["truncated"][:, 0].sum()),
        turns=float(played.results["turns"].mean()),
        replaced_moves=played.replaced,
        partial=len(played.games) < len(whole.seeds),
        pairwise=_pairwise(names, columns),
        even=(1 + has_partners) / whole.lineups.shape[1],
        cross_play=_cross_play(names, columns) if has_partners else {},
        results=results,
        **particulars,
    )


def _columns(whole: Block, played: Played, has_partners: bool) -> Columns:
    results, games, players = played.results, played.games, whole.lineups.shape[1]
    seats, standing = np.arange(players), results["standing"]
    won = (results["winner"][:, None] == seats).astype(int)
    won = won | np.roll(won, 2 * has_partners, axis=1)
    points = standing["points"][:, :players]
    merit = np.where(won, np.inf, points)
    columns = {
        "game": games[:, None],
        "board": np.cumsum(np.diff(whole.seeds, prepend=whole.seeds[0]) != 0)[games, None],
        "seed": whole.seeds[games, None],
        "record": np.array(played.records, object)[:, None],
        "seat": seats,
        "turn_order": 1 + (seats - results["first"][:, None]) % players,
        "agent": whole.lineups[games],
        "won": won,
        "place": 1 + (merit[:, None, :] > merit[:, :, None]).sum(axis=2),
        "points": points,
        **{
            f"points_from_{source}": worth * standing[source][:, :players]
            for source, worth in _POINTS_FOR_EACH.items()
        },
        **{name: results[name][:, :players] for name in (*ACTIVITY, *USAGE)},
        "turns": results["turns"][:, None],
        "truncated": (results["winner"][:, None] < 0).astype(int),
    }
    return {key: np.broadcast_to(column, won.shape) for key, column in columns.items()}


def _decided(columns: Columns) -> tuple[Array, Array]:
    """The line-ups and places of the games that somebody won."""
    is_decided = columns["truncated"][:, 0] == 0
    return columns["agent"][is_decided], columns["place"][is_decided]


def _ratings(entrants: int, columns: Columns) -> list[Any]:
    """OpenSkill's, from the order of finishing. An agent takes the update of each of its seats."""
    from openskill.models import PlackettLuce  # of no use to a process that only plays

    model = PlackettLuce(tau=0.0)
    ratings = [model.rating() for _ in range(entrants)]
    for lineup, places in zip(*(each.tolist() for each in _decided(columns)), strict=True):
        before = [(ratings[entrant].mu, ratings[entrant].sigma) for entrant in lineup]
        # The places must be ints: OpenSkill 6.0 sees no tie between equal floats.
        after = model.rate([[model.rating(*rating)] for rating in before], ranks=places)
        for entrant, (mu, sigma), (rated,) in zip(lineup, before, after, strict=True):
            ratings[entrant].mu += rated.mu - mu
            ratings[entrant].sigma *= rated.sigma / sigma
    return ratings


def _pairwise(names: Sequence[str], columns: Columns) -> dict[str, dict[str, float]]:
    lineups, places = _decided(columns)
    above = np.zeros((len(names), len(names)))
    for seat, other in permutations(range(lineups.shape[1]), 2):
        score = (1 + np.sign(places[:, other] - places[:, seat])) / 2
        np.add.at(above, (lineups[:, seat], lineups[:, other]), score)
    meetings = above + above.T
    np.fill_diagonal(meetings, 0)
    shares: dict[str, dict[str, float]] = {name: {} for name in names}
    for one, other in np.argwhere(meetings):
        shares[names[one]][names[other]] = float(above[one, other] / meetings[one, other])
    return shares


def _cross_play(names: Sequence[str], columns: Columns) -> dict[str, dict[str, TeamResult]]:
    teams = np.sort(columns["agent"].reshape(-1, 2, 2), axis=1)  # by game, partner and team
    found: dict[str, dict[str, TeamResult]] = {name: {} for name in names}
    for one, other in np.unique(teams.swapaxes(1, 2).reshape(-1, 2), axis=0):
        seats = np.nonzero((teams[:, 0] == one) & (teams[:, 1] == other))
        won, boards = columns["won"][seats], columns["board"][seats]
        interval = paired_interval(np.bincount(boards, won), np.bincount(boards))
        result = TeamResult(len(won), float(won.mean()), interval)
        found[names[one]][names[other]] = found[names[other]][names[one]] = result
    return found


def _summarise(
    columns: Columns, entrant: int, name: str, is_outsider: bool, rating: Any
) -> AgentResult:
    seats, players = np.nonzero(columns["agent"] == entrant), columns["agent"].shape[1]
    won, boards, order = (columns[key][seats] for key in ("won", "board", "turn_order"))

    def total(key: str) -> int:
        return int(columns[key][seats].sum())

    def mean(key: str) -> float:
        return total(key) / max(len(won), 1)

    return AgentResult(
        name=name,
        games=len(won),
        wins=total("won"),
        win_rate=mean("won"),
        interval=paired_interval(np.bincount(boards, won), np.bincount(boards)),
        rating=rating.mu,
        rating_sigma=rating.sigma,
        points=mean("points"),
        points_from={source: mean(f"points_from_{source}") for source in _POINTS_FOR_EACH},
        wins_by_seat=np.bincount(order[won == 1] - 1, minlength=players).tolist(),
        games_by_seat=np.bincount(order - 1, minlength=players).tolist(),
        offers=mean("offers"),
        player_trades=mean("player_trades"),
        bank_trades=mean("bank_trades"),
        decisions=total("decisions"),
        fallbacks=total("fallbacks"),
        sees_all_cards=is_outsider,
        usage={name: total(name) for name in USAGE},
    )
