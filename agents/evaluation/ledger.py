"""What a contest has so far: its finished games, and the tokens that its models have used."""

import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from katan_env.errors import KatanError
from katan_env.internal.games import unwrapped

from ..players.chat import ChatModel
from .journal import Journal
from .matches import Block, BlockRunner, Played
from .reply_cache import Line
from .report import Report
from .summary import make_report
from .tally import RESULT


class Ledger:
    """There is a runner for each field. Their games may come in any order."""

    def __init__(
        self,
        runners: Sequence[BlockRunner],
        blocks: Sequence[Block],
        count: Callable[[int], Any],
        journal: Journal | None,
    ) -> None:
        self.runners, self._count, self._journal = runners, count, journal
        seeds = np.concatenate([block.seeds for block in blocks])
        self._whole = Block(seeds, np.concatenate([block.lineups for block in blocks]), 0)
        self._results = np.zeros((len(runners), len(seeds)), RESULT)
        self._records = np.full(self._results.shape, "", object)
        self._is_finished = np.zeros(self._results.shape, bool)
        self._replaced: list[dict[int, list[str]]] = [{} for _ in runners]
        by_field = enumerate(runner.joined(blocks) for runner in runners)
        every = (block._replace(field=field) for field, joined in by_field for block in joined)
        self.left = sorted(every, key=lambda block: block.first_game)
        """The blocks that are to be played."""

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
        self._count(len(played.games))

    def reports(
        self, seed: int, options: dict[str, Any], revisions: dict[str, str]
    ) -> list[Report]:
        """Of the games that every runner has finished; none if there are no such games."""
        games, reports = np.flatnonzero(self._is_finished.all(axis=0)), []
        for field, runner in enumerate(self.runners if len(games) else ()):
            moves = [move for _, some in sorted(self._replaced[field].items()) for move in some]
            played = Played(self._results[field, games], moves, games, self._records[field, games])
            own = {name: revisions[name] for name in runner.names if name in revisions}
            particulars = {"seed": seed, "options": options, "revisions": own}
            reports.append(make_report(runner, self._whole, played, **particulars))
        return reports
