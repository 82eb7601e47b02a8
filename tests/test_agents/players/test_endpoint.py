"""An endpoint that is down, slow, strict or short of context, and a budget of tokens."""

import threading

import pytest
from endpoints import completion
from helpers import game_with

import katan_agents
from katan_agents.players import endpoint as endpoint_module
from katan_env import KatanError

OPENING = {"against": "random", "games": 1, "max_turns": 1, "offers_per_turn": 0}
SEEN = game_with({"hand": {"ore": 4}}).observe(0)
BANK = completion("Move: bank ore grain")


@pytest.fixture
def pauses(monkeypatch):
    async def sleep(seconds):
        asked.append(seconds)

    asked = []
    monkeypatch.setattr("anyio.sleep", sleep)
    return asked


def error(status, message, **more):
    return status, {}, {"error": {"message": message, **more}}


@pytest.mark.parametrize(
    "setback",
    [
        error(429, "Slow down."),
        error(200, "Slow down.", code=429),
        error(200, "Slow down.", code="502"),
        error(200, "Slow down.", type="overloaded_error"),
        {"choices": [{"message": {}, "error": {"code": 503, "message": "Slow down."}}]},
        (503, {}, "Slow down."),
    ],
)
def test_a_setback_is_explained_once_and_waited_out(setback, endpoint, pauses, capsys):
    endpoint.script = lambda number: setback if number <= 5 else BANK
    game = game_with({"hand": {"ore": 4}})
    assert game.move_name(katan_agents.load("llm:m(retries=0)").act(SEEN)) == "bank ore grain"
    assert pauses == [0.5, 1, 2, 4, 8]
    assert capsys.readouterr().err.count("Slow down.") == 1


@pytest.mark.parametrize(
    ("headers", "requests"),
    [({}, 13), ({"Retry-After": "40"}, 3), ({"Retry-After": "9000"}, 1)],
)
def test_an_outage_that_lasts_stops_the_model(headers, requests, endpoint, pauses):
    endpoint.script = lambda _: (429, headers, {"error": {"message": "No credit."}})
    with pytest.raises(KatanError, match="answered 429: No credit"):
        katan_agents.load("llm:m").act(SEEN)
    assert len(endpoint.requests) <= requests
    assert (sum(pauses) > 55) == (requests > 1)


@pytest.mark.parametrize(
    "response",
    [
        error(400, "Provider returned error", metadata={"raw": "no such knob"}),
        error(200, "Provider returned error", code=400, metadata={"raw": "no such knob"}),
        (400, {}, [{"error": {"details": [{"description": "no such knob"}]}}]),
        (422, {}, {"detail": [{"msg": "no such knob"}]}),
        (404, {}, "no such knob"),
    ],
)
def test_the_providers_own_reason_is_shown(response, endpoint):
    endpoint.script = lambda _: response
    with pytest.raises(KatanError, match=r"answered 4\d\d: .*no such knob"):
        katan_agents.load("llm:m").act(SEEN)
    assert len(endpoint.requests) == 1


@pytest.mark.parametrize(
    "response",
    [
        error(400, "No.", code="invalid_prompt"),
        error(400, "No.", code="content_policy_violation"),
        error(400, "Input data may contain inappropriate content."),
        error(403, "This model requires moderation.", code=403),
        error(200, "Your input was flagged.", code=403),
    ],
)
def test_a_flagged_prompt_is_one_refusal(response, endpoint):
    endpoint.script = {2: response}.get
    assert katan_agents.evaluate("llm:m", **OPENING).agents[0].usage["replies_refused"] == 1


def test_a_slow_reply_is_explained_and_asked_for_only_twice(endpoint, pauses, monkeypatch, capsys):
    monkeypatch.setattr(endpoint_module, "_SECONDS_OF_SILENCE", 0.01)
    endpoint.script = lambda _: is_over.wait(60) and BANK
    is_over = threading.Event()
    with pytest.raises(KatanError, match="raise the setting timeout"):
        katan_agents.load("llm:m(timeout=0.2)").act(SEEN)
    is_over.set()
    assert len(pauses) == 1
    assert "has sent no reply" in capsys.readouterr().err


def counting(endpoint, count):
    def script(number):
        prompt = endpoint.requests[number - 1]["messages"][0]["content"]
        move = prompt.split("Legal moves:\n")[1].splitlines()[0]
        return completion(move) | {"usage": {"prompt_tokens": count(len(prompt))}}

    endpoint.script = script
    return katan_agents.evaluate("llm:m(history=99)", **OPENING | {"max_turns": 20})


@pytest.mark.parametrize(
    "count",
    [
        lambda size: size // 2 if size < 4096 else 1026,
        lambda size: min(size // 2, 2048),
        lambda _: 2050,
    ],
    ids=["halved", "clipped", "always"],
)
def test_a_server_that_cuts_prompts_stops_the_contest(count, endpoint):
    with pytest.raises(KatanError, match="raise the server's context length"):
        counting(endpoint, count)


@pytest.mark.parametrize("count", [lambda size: size // 2, lambda size: size // 4, lambda _: 1000])
def test_a_whole_prompt_is_not_taken_for_a_cut_one(count, endpoint):
    assert counting(endpoint, count).games == 1


def test_an_address_in_a_name_gets_none_of_openais_variables(endpoint, monkeypatch):
    for name in ("ORG_ID", "PROJECT_ID", "ADMIN_KEY"):
        monkeypatch.setenv(f"OPENAI_{name}", "made-up")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Key: made-up\nauthorization: Bearer made-up")
    endpoint.script = lambda _: BANK
    for settings in (f"base_url='{endpoint.url}', timeout=99", ""):
        katan_agents.load(f"llm:m({settings})").act(SEEN)
    named, usual = (request["headers"] for request in endpoint.requests)
    assert "made-up" not in str(named)
    assert usual["OpenAI-Organization"] == "made-up"


def test_a_budget_stops_the_model_once_it_is_used(endpoint):
    endpoint.script = lambda _: BANK | {"usage": {"prompt_tokens": 100, "total_tokens": 400}}
    with pytest.raises(KatanError, match=r"^llm:m has used 1,200 tokens.* is 1,000"):
        katan_agents.evaluate("llm:m(token_budget=1e3)", **OPENING)
    assert len(endpoint.requests) == 3


def test_a_budget_is_refused_where_no_tokens_are_reported(endpoint):
    endpoint.script = lambda _: BANK | {"usage": None}
    with pytest.raises(KatanError, match="reports no tokens"):
        katan_agents.evaluate("llm:m(token_budget=1e6)", **OPENING)
    assert len(endpoint.requests) == 1
