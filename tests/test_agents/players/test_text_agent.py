"""Players that read prompts and reply in words."""

import asyncio
import json
import runpy
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from helpers import ROOT, game_with

import katan_agents
from katan_agents.players.simple import WithoutOffers
from katan_env import Game, KatanError
from katan_env.text.replies import find_move

PromptReader = runpy.run_path(str(ROOT / "examples" / "prompt_reader.py"))["PromptReader"]
OPENING = {"against": "random", "max_turns": 1, "offers_per_turn": 0}


class Scripted(katan_agents.TextAgent):
    def __init__(self, *replies):
        self.replies, self.prompts = replies, []

    def reply(self, prompt):
        self.prompts.append(prompt)
        return self.replies[min(len(self.prompts), len(self.replies)) - 1]


def move_of(agent, game):
    return game.move_name(agent.act(game.observe(game.actor)))


@pytest.mark.parametrize(
    ("reply", "move"),
    [
        ("end", "end"),
        ("Corner 12 is rich.\r\n\r\n**Move:** `Settlement 12`.", "settlement 12"),
        ("Move: road 3-7\nAfter that I can build settlement 7.", "road 3-7"),
        ("Move: city 3\nNo, wait.\nFinal answer:\ncity 4", "city 4"),
        ('{"reason": "to end the game sooner", "move": "buy"}', "buy"),
        ("<think>Move: city 3</think>I will end my turn.", "end"),
        ("I thought of settlement 3, but I'll build a settlement at corner 9.", "settlement 9"),
        ("I take city 5 rather than city 9, and in the end it pays.", "city 5"),
        ("I can't afford city 12, so I end my turn.", "end"),
        ("I decline, and will not accept such terms.", "decline"),
        ('I pick "buy", since settlement 4 is out of reach.', "buy"),
        ("Let's build a road from 12 to 17!", "road 12-17"),
        ("road 12 \u2013 17", "road 12-17"),
        ("I play Road Building", "road-building"),
        ("Year of Plenty: wheat and sheep", "plenty grain wool"),
        ("I will move the robber to hex 7", "robber 7"),
        ("bank 4 wood for 1 ore", "bank lumber ore"),
        (
            "I offer 2 ore, 1 wool and 1 brick for 1 wheat.",
            "offer 2 ore + 1 wool + 1 brick for 1 grain",
        ),
        ("roll = 12", "roll"),
        ("My friend, I attend to nothing.", None),
        ("", None),
        pytest.param("*" * 10**6 + "road " * 10**5 + "\nend", "end", id="huge"),
    ],
)
def test_the_move_is_found_in_a_wordy_reply(reply, move):
    assert find_move(reply, ["end", "decline", "accept"]) == move


def test_every_listed_move_is_read_as_itself():
    game = Game(seed=0)
    for move in map(game.move_name, range(374)):
        if move.split()[0] not in ("give", "ask", "propose"):
            assert find_move(f"Well.\nMove: {move}", []) == find_move(move, []) == move


def test_an_illegal_move_is_asked_again_with_the_reason():
    game = game_with({"hand": {"ore": 4}, "settlements": [0]})
    agent = Scripted("city 0", "Hm.", "bank ore grain")
    assert move_of(agent, game) == "bank ore grain"
    first, second, third = agent.prompts
    assert first == f"{agent.instructions}\n\n{game.text(0)}"
    with pytest.raises(KatanError) as refusal:
        game.play("city 0")
    assert f'You chose "city 0", which cannot be played: {refusal.value}' in second
    assert "named no move" in third


def test_after_its_retries_it_plays_a_fallback_that_the_report_counts():
    agent = Scripted("Pass.")
    assert (move_of(agent, game_with({"hand": {"ore": 4}})), len(agent.prompts)) == ("end", 3)
    agent = Scripted("Pass.")
    agent.retries = 1
    report = katan_agents.evaluate(WithoutOffers(agent), games=4, names=["mute", "r"], **OPENING)
    mute, opponent = report.agents
    assert 2 * mute.fallbacks == 2 * mute.decisions == len(agent.prompts) >= 32
    assert (opponent.fallbacks, sum(report.results["fallbacks"])) == (0, mute.fallbacks)
    assert f"mute played a fallback at {mute.fallbacks} of" in str(report)


def test_offers_of_several_actions_take_one_reply_each_and_do_not_mix():
    offers = ["offer 1 wool + 2 ore for 1 brick + 1 grain", "offer 3 ore for 2 lumber"]
    games = [game_with({"hand": {"ore": ore, "wool": 1}}) for ore in (2, 3)]
    agent = Scripted(*offers)
    while composing := [game for game in games if game.actor == 0]:
        for game in composing:
            game.step(agent.act(game.observe(0)))
    assert ([game.moves()[0] for game in games], len(agent.prompts)) == (offers, 2)


def test_behind_no_offers_an_offer_is_refused():
    game = game_with({"hand": {"ore": 4}}, offers_per_turn=9)
    agent = Scripted("offer 3 ore for 2 wool", "end")
    assert (move_of(WithoutOffers(agent), game), len(agent.prompts)) == ("end", 2)


def test_slow_replies_are_waited_for_side_by_side():
    class Threaded(PromptReader):
        concurrency = 8

        def reply(self, prompt):
            if "\nsettlement " in prompt:
                barrier.wait(60)  # passes only if all eight games are waiting at once
            return super().reply(prompt)

    class Awaited(PromptReader):
        async def reply(self, prompt):
            if "\nsettlement " in prompt:
                await asyncio.wait_for(async_barrier.wait(), 60)
            return super().reply(prompt)

    barrier, async_barrier = threading.Barrier(8), asyncio.Barrier(8)
    threaded, awaited = (
        katan_agents.evaluate(agent, games=8, names=["a", "b"], **OPENING)
        for agent in (Threaded(), Awaited())
    )
    assert threaded == awaited
    assert (awaited.agents[0].fallbacks, awaited.games) == (0, 8)


def test_an_async_reply_that_exits_is_an_error():
    class Quitter(katan_agents.TextAgent):
        async def reply(self, prompt):
            sys.exit(0)

    with pytest.raises(KatanError, match=r"Quitter failed in game .* sys.exit\(0\)"):
        katan_agents.evaluate(Quitter(), games=2)


def test_a_script_that_reads_only_the_prompt_beats_random():
    report = katan_agents.evaluate(PromptReader(), "random", 8, points_to_win=6, offers_per_turn=0)
    assert report.agents[0].wins >= 6  # even play would do so once in 240 times
    assert report.agents[0].fallbacks == 0


def test_the_example_talks_to_an_openai_compatible_endpoint(monkeypatch, capsys):
    pytest.importorskip("openai")

    class Endpoint(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            asked.append((self.path, request["model"]))
            reply = PromptReader().reply(request["messages"][-1]["content"])
            body = json.dumps({"choices": [{"message": {"content": reply}}]}).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    asked = []
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with ThreadingHTTPServer(("127.0.0.1", 0), Endpoint) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        flags = f"--base-url http://127.0.0.1:{server.server_port}/v1 --model mock --games 2"
        monkeypatch.setattr(sys, "argv", ["example", *flags.split(), "--points-to-win", "3"])
        try:
            runpy.run_path(str(ROOT / "examples" / "language_model.py"), run_name="__main__")
        finally:
            server.shutdown()
    printed = capsys.readouterr().out
    assert set(asked) == {("/v1/chat/completions", "mock")}
    assert printed.startswith("2 games")
    assert "fallback" not in printed
