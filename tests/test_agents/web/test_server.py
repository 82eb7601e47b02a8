import json
import mimetypes
import signal
import subprocess
import sys
import threading
from types import SimpleNamespace

import httpx
import pytest
from endpoints import completion
from helpers import BOARD, CARD, game_with
from starlette.testclient import TestClient

from katan_agents import TextAgent
from katan_agents.cli import main
from katan_agents.web import live_game, server
from katan_agents.web.frames import log_entry
from katan_agents.web.live_game import LiveGame
from katan_agents.web.session import Session
from katan_env import KatanError, Record
from katan_env.support.waiting import in_background

ADDRESS = "http://127.0.0.1:8000"


@pytest.fixture
def client(tmp_path):
    session = Session(["greedy"], seed=1, record_to=tmp_path)
    while (state := session.state())["actor"]:
        session.advance(state["version"])
    routes = server.play_routes(session)
    return TestClient(server.make_app(routes, "play.html", "secret"), base_url=f"{ADDRESS}/secret")


def first_move(client):
    state = client.get("/api/state").json()
    return {"version": state["version"], "move": state["moves"][0]["move"]}


def test_the_page_is_sent_the_same_whatever_the_others_hide():
    sent = []
    for resource, card in (("ore", "knight"), ("wool", "victory-point")):
        session = Session(["greedy"], seed=0)
        rival = {"hand": {resource: 1}, "cards": {card: 1}}
        other = {"hand": {"wool" if resource == "ore" else "ore": 1}}
        game = game_with({"hand": {"brick": 4}}, rival, other)
        session._live = LiveGame(game, ["greedy"] * 3, 0)
        session._live.name = "game"
        version = session.state()["version"]
        sent.append(json.dumps([session.hint(version), session.move(version, "bank brick grain")]))
    assert sent[0] == sent[1]


def test_an_agent_on_the_page_reads_its_history_and_talks_with_the_person(monkeypatch):
    class Trader(TextAgent):
        history, talk = 5, True

        def reply(self, prompt):
            prompts.append(prompt)
            return "Say: Gladly, seat 2. Watch seat 1.\nMove: accept"

    prompts = []
    monkeypatch.setattr(live_game, "load", lambda *_: Trader())
    game = game_with({"hand": CARD | {"brick": 1}}, {"hand": {"ore": 1}}, seats=3)
    live = LiveGame(game, ["trader"] * 2, 0)
    live.move("0", "buy")
    live.say("orange, will you?")
    live.move("1", "offer 1 brick for 1 ore")
    live.advance()
    assert 'seat 2: buy\nseat 2 says: "orange, will you?"\nseat 2: offer' in prompts[0]
    assert "Orange is seat 0, White is seat 1." in prompts[0]
    assert [entry.get("words") for entry in live.now.log] == [
        *(None, "orange, will you?", None, "Gladly, seat 0 (you). Watch White.", None)
    ]
    assert live.record().talk == (
        (1, 0, "orange, will you?"),
        (2, 1, "Gladly, seat 0. Watch seat 2."),
    )
    with pytest.raises(KatanError, match="at most 300"):
        live.say("a" * 301)


def test_the_log_keeps_what_others_buy_and_steal_from_each_other():
    def told(viewer, move, **keys):
        game = game_with(
            {"hand": {"wool": 1, "grain": 1, "ore": 1}},
            {"settlements": [0], "hand": {"brick": 1}},
            **keys,
        )
        return log_entry(game.copy(), game.play(move), game, "ABCD", viewer)["text"]

    assert told(0, "buy = knight") == "A bought a knight card."
    assert told(1, "buy = knight") == "A bought a development card."
    thefts = [told(viewer, "steal 1", phase="steal", robber=0) for viewer in (0, 1, 2)]
    assert thefts == ["A stole 1 brick from B."] * 2 + ["A stole a card from B."]


def test_a_record_reaches_the_page_only_once_the_game_is_over(client):
    version = client.post("/api/move", json=first_move(client)).json()["version"]
    saved = client.post("/api/save", json={"version": version}).json()
    assert saved["record"] is None
    assert len(Record.load(saved["path"]).moves) == len(client.get("/api/state").json()["log"])


@pytest.mark.parametrize(
    ("changes", "status", "reason"),
    [
        ({"version": "old"}, 409, "a new game"),
        ({"move": "end"}, 400, "must place a starting settlement"),
        ({"move": "roll = 8"}, 400, "chance is drawn"),
        ({"move": "roll \uff1d 8"}, 400, "chance is drawn"),
        ({"move": ["roll"]}, 400, "expected text"),
        ({"move": "x" * 9000}, 400, "larger than"),
        ({"seat": 1}, 400, "with just: version, move"),
    ],
)
def test_a_malformed_or_stale_move_changes_nothing(client, changes, status, reason):
    before = client.get("/api/state").json()
    response = client.post("/api/move", json=first_move(client) | changes)
    assert (response.status_code, reason in response.json()["error"]) == (status, True)
    assert client.get("/api/state").json() == before


@pytest.mark.parametrize(
    "wishes",
    [
        *({"opponents": ["os:system"]}, {"opponents": []}, {"rules": "mine"}, {"trade": "yes"}),
        *({"options": {"board": "mine.json"}}, {"options": {"board": BOARD}}, {"options": []}),
        *({"options": {"seed": 1}}, {"options": {"partners": True}}),
        *({"options": {"points_to_win": "9"}}, {"options": {"costs": {"city": {}}}}),
    ],
)
def test_a_new_game_takes_only_what_the_page_offers(client, wishes):
    before = client.get("/api/state").json()
    request = {
        "opponents": ["random"],
        "rules": "official",
        "trade": False,
        "options": {},
    }
    assert client.post("/api/new", json=request | wishes).status_code == 400
    assert client.get("/api/state").json() == before
    assert len(client.post("/api/new", json=request).json()["players"]) == 2


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"origin": "http://example.test"}, 403),
        ({"origin": "http://127.0.0.1:9000"}, 403),
        ({"origin": "null"}, 403),
        ({"host": "example.test:8000"}, 403),
        ({"sec-fetch-site": "cross-site"}, 403),
        ({"content-type": "text/plain"}, 400),
        ({"origin": ADDRESS}, 200),
        ({"host": "localhost:8000", "origin": "http://localhost:8000"}, 200),
    ],
)
def test_only_the_servers_own_pages_may_move(client, headers, status):
    move = first_move(client)
    assert client.post("/api/move", json=move, headers=headers).status_code == status
    assert (first_move(client) == move) == (status != 200)


@pytest.mark.parametrize("start", ["", "/secre", "/secrets", "/é", "/static/secret"])
def test_every_route_needs_the_secret(client, start):
    move, (mount,) = first_move(client), client.app.routes
    for route in mount.routes:
        for method in route.methods:
            response = client.request(method, f"{ADDRESS}{start}{route.path}", json=move)
            assert response.status_code == 403
            assert "secret" not in f"{response.text}{response.headers}"
    assert first_move(client) == move


def test_the_secret_goes_to_no_other_server(client):
    headers = client.get("/").headers
    assert (headers["referrer-policy"], "set-cookie" in headers) == ("same-origin", False)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_the_game_is_saved_however_the_server_is_stopped(name, hangups, tmp_path, monkeypatch):
    routes_of, tick, number = (
        server.play_routes,
        server.uvicorn.Server.on_tick,
        getattr(signal, name),
    )

    def routes_after_a_move(session):
        assert session.close() is None
        session._live = LiveGame(game_with({"hand": {"ore": 4}}), ["greedy"] * 3, 0)
        session.move(session.state()["version"], "bank ore wool")
        return routes_of(session)

    async def stop(self, counter):
        if counter == 0:
            signal.raise_signal(number)
        return await tick(self, counter)

    monkeypatch.setattr(server, "play_routes", routes_after_a_move)
    monkeypatch.setattr(server.uvicorn.Server, "on_tick", stop)
    flags = ["--against", "greedy", "--no-browser", "--record-to", str(tmp_path)]
    assert main(["play", *flags]) == 128 + number
    assert Record.load(*tmp_path.iterdir()).moves == ("bank ore wool",)


@pytest.mark.slow
def test_a_signal_saves_and_stops_while_a_model_thinks(endpoint, tmp_path):
    def think(_):
        is_thinking.set()
        is_over.wait(240)

    is_thinking, is_over, endpoint.script = threading.Event(), threading.Event(), think
    words = "-m katan_agents play --against llm:m --players 2 --no-browser --record-to saved"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, *words.split(), "--seed", "1"], **pipes) as katan:
        try:
            page = httpx.Client(base_url=katan.stdout.readline().strip(), timeout=240)
            while (state := page.get("api/state").json())["actor"] == 0:
                move = {"version": state["version"], "move": state["moves"][0]["move"]}
                page.post("api/move", json=move)
            in_background(lambda: page.post("api/advance", json={"version": state["version"]}))
            assert is_thinking.wait(240)
            katan.terminate()
            said = katan.communicate(timeout=60)[1]
        finally:
            is_over.set()
            katan.kill()
    assert (katan.returncode, "Traceback" in said) == (128 + signal.SIGTERM, False)
    assert len(Record.load(*(tmp_path / "saved").iterdir()).moves) == 2


@pytest.mark.parametrize("line", ["any player 2 wool", "the black sheep", "seat 1, Orange!"])
def test_the_persons_line_is_shown_and_saved_as_it_was_typed(line):
    live = LiveGame(game_with(), ["greedy"] * 3, 0)
    live.say(line)
    assert (live.now.log[0]["words"], live.record().talk[0].text) == (line, line)


def test_a_models_panel_has_its_name_and_its_failure_no_class_of_ours(endpoint, capsys):
    endpoint.script = lambda _: completion("Move: end")
    model = "llm:HuggingFaceTB/SmolLM2-360M-Instruct"
    name = f"{model}(constrained=True, history=30, talk=True)"
    live = LiveGame(game_with({}, {"hand": {"ore": 4}}, seats=2, active=1), [name], 0)
    live.advance()
    state = live.state(live.now)
    assert state["titles"] == ["You", f"Orange ({model})"]
    assert state["failure"].startswith(f"Orange ({model}) failed: its server ignores the JSON")
    assert "Explained" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("phase", "held", "other"),
    [
        ("roll", {"cards": {"knight": 1}}, {"cards": {"victory-point": 1}}),
        ("main", {"hand": {"ore": 4}}, {"hand": {"ore": 2, "wool": 2}}),
    ],
)
def test_a_forced_move_takes_as_long_as_a_choice_if_it_would_tell_a_card(
    phase, held, other, monkeypatch
):
    class Slow(TextAgent):
        talk = True

        def reply(self, prompt):
            clock.append(7)
            return f"Say: Well.\nMove: {'roll' if phase == 'roll' else 'end'}"

    monkeypatch.setattr(live_game, "load", lambda *_: Slow())
    waits = []
    for rival in (held, other, {}):
        game = game_with({}, rival, seats=2, active=1, phase=phase, offers_per_turn=0)
        live, clock = LiveGame(game, ["slow"], 0), []
        live._seconds_taken[1] += [60, 7]
        with monkeypatch.context() as patch:
            made_up = SimpleNamespace(monotonic=lambda clock=clock: sum(clock), sleep=clock.append)
            patch.setattr(live_game, "time", made_up)
            live._make(live._move_of(1))
        waits.append(sum(clock))
        assert phase != "roll" or live.record().talk == ()
    assert waits == [7, 7, 0]


@pytest.mark.parametrize(
    ("settings", "seated"),
    [
        ({"against": ["greedy"], "partners": True}, ["greedy", "champion-3", "greedy"]),
        ({"against": ["greedy", "random"], "partner": "haggler"}, ["greedy", "haggler", "random"]),
    ],
)
def test_the_persons_partner_sits_opposite(settings, seated):
    state = Session(**settings).state()
    assert (state["setup"]["opponents"], state["partners"]) == (seated, True)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"players": 3}, "partners needs 4 players"),
        ({"partners": False}, "needs the house rule"),
        ({"against": ["greedy"] * 3}, "1 or 2 agents against"),
    ],
)
def test_a_partner_who_cannot_be_seated_is_refused_with_the_cause(settings, reason):
    with pytest.raises(KatanError, match=reason):
        Session(partner="greedy", **settings)


def test_a_body_that_is_not_json_gets_a_clear_error(client):
    response = client.post("/api/move", content=b"{", headers={"content-type": "application/json"})
    assert response.json() == {"error": "the request is not JSON"}


def test_scripts_are_served_as_scripts_whatever_the_system_takes_them_for(client, monkeypatch):
    mimetypes.init()
    monkeypatch.setitem(mimetypes.types_map, ".js", "text/plain")  # as some Windows registries do
    assert mimetypes.guess_type("play.js")[0] == "text/plain"
    assert client.get("/static/play.js").headers["content-type"].startswith("text/javascript")


def test_a_new_game_keeps_every_option_of_the_first():
    options = {"hand_limit": 9, "points_to_win": 7, "offers_per_turn": 2}
    session = Session(["greedy"], board=BOARD, robber_on_desert=True, **options)
    session.new_game(["random"], "official", trade=False, options={})
    assert session.state()["offers_per_turn"] == 0
    session.new_game(["random", "haggler"], "katan", trade=True, options={})
    game = session._live.now.game
    assert game.position().items() >= (options | BOARD).items()
    assert (game.rules.robber_on_desert, game.rules.setup_by_roll) == (True, True)


class Remembering:
    seated = ()

    def act(self, observation):
        raise AssertionError("the agent itself was asked, not the player that it gave")

    def new_game(self):
        asked = []
        Remembering.seated += (asked,)
        return lambda seen: asked.append(1) or int(seen["action_mask"].argmax())


def test_each_seat_of_each_game_gets_its_own_player():
    name = f"{__name__}:Remembering"
    session = Session([name], seed=0, players=3)
    while (state := session.state())["phase"].startswith("setup"):
        assert state["failure"] is None
        if state["actor"]:
            session.advance(state["version"])
        else:
            session.move(state["version"], state["moves"][0]["move"])
    session.new_game([name], "katan", trade=True, options={})
    assert [len(asked) >= 4 for asked in Remembering.seated] == [True, True, False]


def test_an_offer_composed_card_by_card_is_shown_whole():
    game = game_with({}, {"hand": {"wool": 1, "ore": 1}}, active=1)
    names = {game.move_name(action): action for action in range(374)}
    script = iter(names[move] for move in ("give wool", "give ore", "ask brick", "propose"))
    live = LiveGame(game, ["greedy"] * 3, 0)
    live._players[1].act = lambda seen: next(script)
    live.advance()
    assert [entry["text"] for entry in live.now.log] == [
        "Orange offered 1 wool + 1 ore for 1 brick."
    ]


def answered(agent, answer):
    """The last move, after the person, who has 8 points, answers an offer that is bad for both."""
    leader = {"cities": [0, 2, 52, 21], "hand": {"brick": 1}}
    game = game_with(leader, {"hand": {"ore": 3, "grain": 2}}, seats=2, active=1)
    game.play("offer 2 ore for 1 brick")
    moves = set()
    for seed in range(6):
        live = LiveGame(game, [agent], seed)
        live.move("0", answer)
        live.advance()
        moves.add(live.now.game.moves()[2])
    return moves


def withdraws(seen):
    return int(seen["action_mask"].nonzero()[0][-1])


@pytest.mark.parametrize("agent", ["greedy", "haggler", "random", "champion-1", "no-offers:greedy"])
def test_no_agent_of_ours_withdraws_an_offer_that_the_person_accepted(agent):
    assert answered(agent, "accept") == {"trade 0"}


def test_ours_may_refuse_a_counter_and_a_users_bot_may_withdraw():
    assert answered("greedy", "counter 1 brick for 3 ore") == {"withdraw"}
    assert answered(f"{__name__}:withdraws", "accept") == {"withdraw"}
