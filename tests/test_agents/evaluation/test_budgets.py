"""A budget of tokens covers a whole contest, however often its command is given."""

import pytest

import katan_agents
from katan_agents.evaluation import schedule
from katan_env import KatanError

SHORT = {"games": 8, "players": 2, "max_turns": 1, "offers_per_turn": 0}
TOKENS = 107  # of each of the endpoint's replies


def model(replies):
    return f"llm:m(concurrency=1, token_budget={replies * TOKENS}, timeout={replies})"


def test_a_higher_budget_goes_on_from_the_journal(endpoint, monkeypatch):
    monkeypatch.setattr(schedule, "BLOCK_GAMES", 2)
    settings = SHORT | {"against": "random", "names": ["m"]}
    whole = katan_agents.evaluate("llm:m", journal=False, **settings)
    needed, endpoint.requests = len(endpoint.requests), []
    for replies in (needed // 2 + 1, needed // 2 + 1, needed - 1):
        with pytest.raises(KatanError, match=f"^llm:m has used {replies * TOKENS:,} ") as stop:
            katan_agents.evaluate(model(replies), **settings)
        assert len(endpoint.requests) == replies
        assert stop.value.report.games >= 2
    assert katan_agents.evaluate(model(needed), **settings) == whole
    assert len(endpoint.requests) == needed


def test_a_model_that_plays_itself_has_one_budget(endpoint):
    with pytest.raises(KatanError, match="token_budget"):
        katan_agents.evaluate(model(20), model(20), **SHORT)
    assert len(endpoint.requests) == 20


def test_rays_workers_do_not_each_get_the_budget(endpoint):
    with pytest.raises(KatanError, match="cannot share a token_budget"):
        katan_agents.evaluate(model(20), "random", workers=2, journal=False, **SHORT)
