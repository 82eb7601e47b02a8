import json

import pytest
from helpers import game_with
from starlette.testclient import TestClient

from katan_agents.web import server
from katan_agents.web.narration import log_entry
from katan_agents.web.session import Session
from katan_env import Record

ADDRESS = "http://127.0.0.1:8000"


@pytest.fixture
def client(tmp_path):
    routes = server.play_routes(against=["greedy"], seed=1, record_to=tmp_path)
    return TestClient(server.make_app(routes, "play.html"), base_url=ADDRESS)


def first_move(client):
    state = client.get("/api/state").json()
    return {"version": state["version"], "move": state["moves"][0]["move"]}


def test_the_page_is_sent_the_same_whatever_the_others_hide():
    sent = []
    for resource, card in (("ore", "knight"), ("wool", "victory-point")):
        session = Session(["greedy"], seed=0)
        rival = {"hand": {resource: 1}, "cards": {card: 1}}
        other = {"hand": {"wool" if resource == "ore" else "ore": 1}}
        session._game, session._id, session._log = (
            game_with({"hand": {"brick": 4}}, rival, other),
            "game",
            [],
        )
        version = session.state()["version"]
        sent.append(json.dumps([session.hint(version), session.move(version, "bank brick grain")]))
    assert sent[0] == sent[1]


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
    client.post("/api/move", json=first_move(client))
    saved = client.post("/api/save", json={}).json()
    assert saved["record"] is None
    assert len(Record.load(saved["path"]).moves) == len(client.get("/api/state").json()["log"])


@pytest.mark.parametrize(
    ("changes", "status", "reason"),
    [
        ({"version": "old"}, 409, "moved on"),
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
    "wishes", [{"opponents": ["os:system"]}, {"opponents": []}, {"rules": "mine"}, {"trade": "yes"}]
)
def test_a_new_game_takes_only_what_the_page_offers(client, wishes):
    before = client.get("/api/state").json()
    request = {
        "version": before["version"],
        "opponents": ["random"],
        "rules": "official",
        "trade": False,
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


def test_a_body_that_is_not_json_gets_a_clear_error(client):
    response = client.post("/api/move", content=b"{", headers={"content-type": "application/json"})
    assert response.json() == {"error": "the request is not JSON"}
