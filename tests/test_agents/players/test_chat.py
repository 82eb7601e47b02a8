"""`llm:MODEL`, against an endpoint on loopback."""

import json
import pickle
import runpy
import socket
import sys
import traceback

import pytest
from endpoints import KEY, completion
from helpers import ROOT, game_with

import katan_agents
from katan_agents.cli import main
from katan_env import KatanError

OPENING = {"against": "random", "games": 4, "max_turns": 1, "offers_per_turn": 0}
SEEN = game_with({"hand": {"ore": 4}}).observe(0)
END = 181


def test_a_name_gives_the_model_and_its_settings_and_rows_give_the_tokens(endpoint):
    name = "llm:org/model-3.5:free(history=30, talk=True, max_tokens=50, extra={'top_k': 4})"
    report = katan_agents.evaluate(name, **OPENING)
    first, count = endpoint.requests[0], len(endpoint.requests)
    assert (first["path"], first["key"]) == ("/v1/chat/completions", f"Bearer {KEY}")
    assert (first["model"], first["max_tokens"], first["top_k"]) == ("org/model-3.5:free", 50, 4)
    assert "The latest moves and talk" in endpoint.requests[-1]["messages"][0]["content"]
    totals = [sum(report.results[key]) for key in ("replies", "prompt_tokens", "completion_tokens")]
    assert totals == [count, 100 * count, 7 * count]
    assert f"for {100 * count} prompt and {7 * count} completion tokens" in str(report)


@pytest.mark.parametrize(
    ("body", "column"),
    [
        (completion("Move: settlement 1", "length"), "replies_cut_off"),
        (completion(None, refusal="I cannot help with that."), "replies_refused"),
        (completion("Move: settlement 1", "content_filter"), "replies_refused"),
        ((400, {}, {"error": {"code": "content_filter", "message": "no"}}), "replies_refused"),
        ({"error": {"message": "upstream is down"}}, "replies_failed"),
        ({"choices": [], "usage": None}, "replies_failed"),
        (completion("Move: settlement 1", "error"), "replies_failed"),
        ("<html>Please sign in</html>", "replies_failed"),
    ],
)
def test_a_flawed_response_is_counted_and_the_model_is_asked_again(body, column, endpoint):
    endpoint.script = {1: body}.get
    usage = katan_agents.evaluate("llm:m", **OPENING | {"games": 1}).agents[0].usage
    assert {key: n for key, n in usage.items() if n and key.startswith("replies_")} == {column: 1}
    assert "Legal moves:\nsettlement" in endpoint.requests[1]["messages"][0]["content"]


@pytest.mark.parametrize("headers", [{}, {"Retry-After": "1"}])
def test_a_minute_of_rate_limits_is_survived(headers, endpoint, monkeypatch):
    async def sleep(seconds):
        waited.append(seconds)

    monkeypatch.setattr("anyio.sleep", sleep)
    agent, limited = katan_agents.load("llm:m"), (429, headers, {"error": {"message": "slow"}})
    endpoint.script = lambda _: limited if sum(waited) < 60 else completion("Move: end")
    for _ in ("before the first answer", "after it"):
        waited = []
        assert agent.act(SEEN) == END
        assert sum(waited) >= 60


def test_an_address_at_which_nothing_listens_is_named(endpoint, monkeypatch):
    async def sleep(seconds):
        waited.append(seconds)

    waited = []
    monkeypatch.setattr("anyio.sleep", sleep)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{ours.getsockname()[1]}"
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://me:hunter2@{host}/v1")
        with pytest.raises(KatanError, match=f"^no answer from {host}"):
            katan_agents.load("llm:m").act(SEEN)
    assert sum(waited) < 5


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (completion("Let me see", "length"), "raise max_tokens"),
        (completion("Lovely weather"), "Lovely weather"),
        ({"error": {"message": "no such model"}}, "no such model"),
    ],
)
def test_a_model_that_fails_its_first_decisions_stops_the_contest(body, reason, endpoint):
    endpoint.script = lambda _: body
    with pytest.raises(KatanError, match=f"llm:m failed in game .* first 8 decisions.*{reason}"):
        katan_agents.evaluate("llm:m", processes=2, **OPENING | {"games": 200})
    assert len(endpoint.requests) == 8 * 3


def test_a_model_that_has_moved_may_fall_back_but_an_outage_stops_it(endpoint):
    agent = katan_agents.load("llm:m(retries=0, give_up_after=2)")
    bodies = [completion("Move: end"), *[completion("Hm")] * 4, *[{"error": "down"}] * 2]
    endpoint.script = dict(enumerate([*bodies, bodies[0]], 1)).get
    assert [agent.act(SEEN) for _ in bodies[1:]] == [END] * 6
    with pytest.raises(KatanError, match=r"2 decisions in a row.*down"):
        agent.act(SEEN)
    assert agent.act(SEEN) == END  # as when a person asks it again


def test_the_key_reaches_no_file_and_no_message(endpoint, tmp_path, monkeypatch, capsys):
    echo = completion(f"Say: {KEY}\nMove: settlement 0")
    refused = 401, {}, {"error": {"message": f"Incorrect key: {KEY}"}}
    endpoint.script = {1: {"error": {"message": KEY}}, 2: echo, 6: refused}.get
    monkeypatch.chdir(tmp_path)
    flags = "--against random --games 1 --max-turns 1 --journal j --record-to . --results r.csv"
    assert [main(["evaluate", "llm:m(talk=True)", *flags.split()]) for _ in range(2)] == [2, 0]
    printed = "".join(capsys.readouterr())
    assert "answered 401: Incorrect key: [key]" in printed
    assert KEY not in printed + "".join(file.read_text() for file in tmp_path.iterdir())
    endpoint.script = lambda _: refused
    with pytest.raises(KatanError) as stop:
        (agent := katan_agents.load("llm:m")).act(SEEN)
    assert KEY not in "".join(traceback.format_exception(stop.value)) + str(pickle.dumps(agent))


def test_an_address_in_a_name_gets_only_the_key_that_is_named_with_it(endpoint, monkeypatch):
    monkeypatch.setenv("OTHER_KEY", "other")
    endpoint.script = lambda _: completion([{"type": "text", "text": "Move: end"}])
    for more in ("", ", key_variable='OTHER_KEY'"):
        assert katan_agents.load(f"llm:m(base_url='{endpoint.url}'{more})").act(SEEN) == END
    assert [request["key"] for request in endpoint.requests] == ["Bearer none", "Bearer other"]


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("llm:", "name the model"),
        ("llm:m(histroy=3)", "did you mean 'history'"),
        ("llm:m(history='all')", "history must be an integer"),
        ("llm:m(timeout=0)", "timeout must be"),
        ("llm:m(token_budget='2M')", "token_budget must be"),
        ("llm:m(30)", "by name"),
        ("llm:m(extra={'stream': True})", "cannot set stream"),
        ("llm:m(constrained='yes')", "constrained must be"),
        ("llm:m(constrained=True, extra={'response_format': {}})", "cannot set response_format"),
        ("llm:m(longest_thought=-1)", "longest_thought must be"),
        ("llm:m(api_key='hunter2')", "set OPENAI_API_KEY"),
        ("llm:m(api_key=hunter2)", "cannot read the settings"),
        ("llm:m(key_variable='hunter2')", "variable that is set"),
        ("llm:m(base_url='http://me:hunter2@127.0.0.1/v1')", "no password"),
        ("llm:m(base_url='')", "must be an address"),
    ],
)
def test_a_wrong_setting_is_refused_before_any_request(name, reason, endpoint):
    with pytest.raises(KatanError, match=reason) as refusal:
        katan_agents.load(name)
    assert "hunter2" not in str(refusal.value)
    assert not endpoint.requests


def test_without_an_address_or_a_key_nothing_is_assumed(endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "")
    with pytest.raises(KatanError, match="OPENAI_BASE_URL must be an address"):
        katan_agents.load("llm:m")
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.delenv("OPENAI_API_KEY")
    with pytest.raises(KatanError, match="set OPENAI_BASE_URL"):
        katan_agents.load("llm:m")


@pytest.mark.parametrize("name", ["llm:m", "no-offers:llm:org/m(talk=True)", "llm:Model"])
@pytest.mark.parametrize("line", ['opponents = ["{}"]', 'evaluation_opponent = "{}"'])
def test_a_file_cannot_name_a_model(name, line, endpoint, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "llm", sys)  # a module of that name must not vouch for it
    (file := tmp_path / "config.toml").write_text(line.format(name))
    flags = ["--config", str(file), "--steps", "1", "--out", str(tmp_path / "run")]
    assert main(["train", *flags]) == 2
    assert "a file cannot name it" in capsys.readouterr().err
    assert not endpoint.requests


def test_the_example_seats_models_that_talk(endpoint, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["example", "mock", "--games", "1", "--max-turns", "1"])
    runpy.run_path(str(ROOT / "examples/players" / "language_model.py"), run_name="__main__")
    assert "says: Beware, seat" in capsys.readouterr().out


def test_a_constrained_model_is_sent_a_schema_and_may_offer_any_cards_and_talk(endpoint):
    offer = "offer 3 ore for 1 brick + 2 wool"
    answer = {"thought": "Move: end", "move": offer, "say": "Deal, seat 1?"}
    endpoint.script = lambda _: completion(json.dumps(answer))
    game = game_with({"hand": {"ore": 4}})
    agent = katan_agents.load("llm:m(constrained=True, talk=True, longest_thought=50)")
    while game.actor == 0:
        game.step(katan_agents.Table(game, 0).ask(agent, game.observe(0)))
    assert (game.moves(), game.talk()) == ([offer], [(0, 0, "Deal, seat 1?")])
    (request,) = endpoint.requests
    form, prompt = request["response_format"], request["messages"][0]["content"]
    assert (form["type"], form["json_schema"]["strict"]) == ("json_schema", True)
    assert form["json_schema"]["schema"]["properties"]["thought"]["maxLength"] == 50
    assert ("JSON" in prompt, "Move:" in prompt, "Say:" in prompt) == (True, False, False)


def test_behind_no_offers_the_schema_has_none(endpoint):
    endpoint.script = lambda _: completion('{"thought": "", "move": "end"}')
    assert katan_agents.load("no-offers:llm:m(constrained=True)").act(SEEN) == END
    assert "offer" not in json.dumps(endpoint.requests[0]["response_format"])


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ((400, {}, {"error": {"message": "unknown field"}}), "400 .* JSON schema .* unknown field"),
        (completion("Move: settlement 1"), "ignores the JSON schema.*settlement 1"),
        (completion('{"thought": "", "move": "city 1"}'), "ignores the JSON schema"),
        (completion("Catan is a game in which", "length"), "ignores the JSON schema"),
    ],
)
def test_a_server_that_refuses_or_ignores_the_schema_stops_the_contest(body, reason, endpoint):
    def within_the_schema(number):
        keys = endpoint.requests[number - 1]["response_format"]["json_schema"]["schema"]
        move = keys["properties"]["move"]["anyOf"][0]["enum"][0]
        return completion(json.dumps({"thought": "", "move": move}))

    endpoint.script, settings = lambda _: body, OPENING | {"games": 1}
    with pytest.raises(KatanError, match=reason):
        katan_agents.evaluate("llm:m(constrained=True)", **settings)
    assert len(endpoint.requests) == 1
    endpoint.script = within_the_schema  # the journal has kept nothing that stops it again
    assert katan_agents.evaluate("llm:m(constrained=True)", **settings).agents[0].fallbacks == 0


def test_a_constrained_reply_that_is_cut_off_is_asked_for_again(endpoint):
    bodies = completion('{"thought": "Well', "length"), completion('{"move": "end"}')
    endpoint.script = dict(enumerate(bodies, 1)).get
    assert katan_agents.load("llm:m(constrained=True)").act(SEEN) == END


THOUGHT = f"Move: settlement 7, {KEY}"


@pytest.mark.parametrize(
    "body",
    [
        completion("Move: settlement 1", reasoning_content=THOUGHT),
        completion("Move: settlement 1", reasoning=THOUGHT),
        completion(
            [
                {"type": "thinking", "thinking": [{"type": "text", "text": THOUGHT}]},
                {"type": "text", "text": "Move: settlement 1"},
            ]
        ),
    ],
)
def test_the_journal_keeps_separate_reasoning_and_nothing_reads_it(body, endpoint, tmp_path):
    endpoint.script = {1: body}.get
    katan_agents.evaluate("llm:m", journal="j", **OPENING | {"games": 1})
    _, reply, move, *_ = map(json.loads, (tmp_path / "j").read_text().splitlines())
    assert (reply["reasoning"], move["move"]) == ("Move: settlement 7, [key]", "settlement 1")
