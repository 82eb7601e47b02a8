"""A model's `token_budget` covers a whole contest, with all that its journal has paid for."""

import uuid
from collections import Counter
from collections.abc import Sequence

from katan_env.errors import KatanError
from katan_env.internal.games import unwrapped

from ..players.chat import ChatModel
from .journal import Journal
from .matches import Block, BlockRunner


def open_budgets(
    runners: Sequence[BlockRunner], blocks: Sequence[Block], journal: Journal | None, workers: int
) -> None:
    """A model that is named twice with the same settings, as in self-play, has one budget."""
    contest, paid = uuid.uuid4().hex, Counter[str]()
    accounts: dict[ChatModel, str] = {}
    for field, runner in enumerate(runners):
        for entrant, agent in enumerate(map(unwrapped, runner.entrants)):
            if isinstance(agent, ChatModel) and agent.token_budget is not None:
                accounts[agent] = f"{contest} {agent.model} {sorted(agent.settings.items())}"
                paid[accounts[agent]] += _paid(journal, field, entrant, blocks) if journal else 0
    if accounts and workers:
        raise KatanError("Ray's workers cannot share a token_budget: play without workers")
    for agent, account in accounts.items():
        agent._open_account(account, paid[account])


def _paid(journal: Journal, field: int, entrant: int, blocks: Sequence[Block]) -> int:
    return sum(
        reply.prompt_tokens + reply.completion_tokens
        for block in blocks
        for (game, seat), replies in journal.past(field, block).replies.items()
        if block.lineups[game - block.first_game, seat] == entrant
        for _, reply in replies
    )
