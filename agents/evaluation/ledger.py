"""What a contest has so far: its finished games, its tokens, and the reports that follow."""

import uuid
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from katan_env.internal.games import unwrapped
from katan_env.support import Array, KatanError

from ..players.chat import ChatModel
from .entrants import ALPHABETA
from .intervals import paired_interval
from .journal import Journal
from .matches import ACTIVITY, RESULT, USAGE, Block, BlockRunner, Played
from .reply_cache import Line
from .report import AgentResult, Report, TeamResult

_PUBLIC_POINTS = {"settlements": 1, "cities": 2, "longest_road": 2, "largest_army": 2}
_POINTS_FOR_EACH = _PUBLIC_POINTS | {"victory_point_cards": 1}

Columns = Mapping[str, Array]  # each by game and seat


class Ledger:
    """There is a runner for each field. Their games may come in any order."""

    def __init__(
        self, runners: list[BlockRunner], blocks: list[Block], bar: tqdm, journal: Journal | None
    ) -> None:
        self.runners, self._bar, self._journal = runners, bar, journal
        seeds = np.concatenate([block.seeds for block in blocks])
        self._whole = Block(seeds, np.concatenate([block.lineups for block in blocks]), 0)
        self._results = np.zeros((len(runners), len(seeds)), RESULT)
        self._records = np.full(self._results.shape, "", object)
        self._is_finished = np.zeros(self._results.shape, bool)
        self._replaced: list[dict[int, list[str]]] = [{} for _ in runners]
        by_field = enumerate(runner.joined(blocks) for runner in runners)
        every = (block._replace(field=field) for field, joined in by_field for block in joined)
        self.left = sorted(every, key=lambda block: block.first_game)  # still to be played

    def open_budgets(self, workers: int) -> None:
        """A `token_budget` covers the whole contest, with all that its journal has paid for.

        A model that is named twice with the same settings, as in self-play, has one budget.
        """
        contest, paid = uuid.uuid4().hex, Counter[str]()
        accounts: dict[ChatModel, str] = {}
        for field, runner in enumerate(self.runners):
            for entrant, agent in enumerate(map(unwrapped, runner.entrants)):
                if isinstance(agent, ChatModel) and agent.token_budget is not None:
                    accounts[agent] = f"{contest} {agent.model} {sorted(agent.settings.items())}"
                    paid[accounts[agent]] += self._paid(field, entrant)
        if accounts and workers:
            raise KatanError("Ray's workers cannot share a token_budget: play without workers")
        for agent, account in accounts.items():
            agent._open_account(account, paid[account])

    def _paid(self, field: int, entrant: int) -> int:
        whole = self._whole._replace(field=field)
        past = self._journal.past(whole).replies if self._journal else {}
        own = (it for at in past if whole.lineups[at] == entrant for _, it in past[at])
        return sum(reply.prompt_tokens + reply.completion_tokens for reply in own)

    def catch_up(self, records: Path | None) -> None:
        """Take the games of the blocks that the journal has seen to their end."""
        if journal := self._journal:
            blocks, self.left = self.left, []
            for block in blocks:
                if played := journal.finished(block, records):
                    self._enter(block, played)
                else:
                    self.left.append(block._replace(past=journal.past(block)))

    def keep(self, block: Block, news: Played | Line) -> None:
        if isinstance(news, Played):
            self._enter(block, news)
            if self._journal:
                self._journal.write_games(block, news)
        elif self._journal:
            self._journal.write(block.field, news)

    def _enter(self, block: Block, played: Played) -> None:
        self._results[block.field, played.games] = played.results
        self._records[block.field, played.games] = played.records
        self._is_finished[block.field, played.games] = True
        if played.replaced:
            self._replaced[block.field][block.first_game] = played.replaced
        self._bar.update(len(played.games))

    def reports(self, seed: int, options: dict[str, Any], from_hub: dict[str, str]) -> list[Report]:
        """Of the games that every runner has finished; none if there are no such games."""
        games, reports = np.flatnonzero(self._is_finished.all(axis=0)), []
        for field, runner in enumerate(self.runners if len(games) else ()):
            moves = [move for _, some in sorted(self._replaced[field].items()) for move in some]
            played = Played(self._results[field, games], moves, games, self._records[field, games])
            own = {name: from_hub[name] for name in runner.names if name in from_hub}
            particulars = {"seed": seed, "options": options, "revisions": own}
            reports.append(make_report(runner, self._whole, played, **particulars))
        return reports


def make_report(runner: BlockRunner, whole: Block, played: Played, **particulars: Any) -> Report:
    """`whole` has all the games that were due. `particulars` are further fields of `Report`."""
    names, outsiders = runner.names, [each == ALPHABETA for each in runner.entrants]
    has_partners = "partners" in particulars["options"]
    columns = _columns(whole, played, has_partners)
    results = {key: column.ravel().tolist() for key, column in columns.items()}
    results["sees_all_cards"] = [int(outsiders[entrant]) for entrant in results["agent"]]
    results["agent"] = [names[entrant] for entrant in results["agent"]]
    ratings = enumerate(_ratings(len(names), columns))
    return Report(
        agents=[_summarise(runner, columns, entrant, rating) for entrant, rating in ratings],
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
    earned = {source: worth * standing[source] for source, worth in _POINTS_FOR_EACH.items()}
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
        **{f"points_from_{source}": by_seat[:, :players] for source, by_seat in earned.items()},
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


def _summarise(runner: BlockRunner, columns: Columns, entrant: int, rating: Any) -> AgentResult:
    seats, players = np.nonzero(columns["agent"] == entrant), columns["agent"].shape[1]
    won, boards, order = (columns[key][seats] for key in ("won", "board", "turn_order"))

    def total(key: str) -> int:
        return int(columns[key][seats].sum())

    def mean(key: str) -> float:
        return total(key) / max(len(won), 1)

    return AgentResult(
        name=runner.names[entrant],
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
        sees_all_cards=runner.entrants[entrant] == ALPHABETA,
        usage={name: total(name) for name in USAGE},
    )
