"""The bridge to fastcatan. All but the first tests need Python 3.12 and the alphabeta extra."""

import sys

import numpy as np
import pytest

import katan_agents
from katan_agents.evaluation import alphabeta
from katan_env import Game, GameBatch, KatanError
from katan_env.engine.topology import CORNERS
from katan_env.text.vocabulary import CARD_NAMES, HARBOUR_NAMES, RESOURCE_NAMES, TERRAIN_NAMES

OFFICIAL = {"rules": "official", "offers_per_turn": 0}


@pytest.fixture
def fastcatan():
    return pytest.importorskip("fastcatan")


def test_a_python_without_fastcatan_is_told_what_alphabeta_needs(monkeypatch):
    monkeypatch.setitem(sys.modules, "fastcatan", None)
    with pytest.raises(ImportError, match=r"needs Python 3\.12"):
        alphabeta.import_fastcatan()


def test_alphabeta_is_no_agent_since_it_needs_every_card():
    with pytest.raises(KatanError, match="only in evaluate and tournament"):
        katan_agents.load("alphabeta")


def snapshot_of(engine):
    return np.frombuffer(engine.snapshot(), alphabeta._SNAPSHOT)[0]


def our_copy_of(engine):
    game, board = snapshot_of(engine)
    hexes = zip(board["terrain"], board["numbers"], strict=True)
    return Game.from_position(
        {
            **OFFICIAL,
            "hexes": [TERRAIN_NAMES[kind] + (f" {n}" if n else "") for kind, n in hexes],
            "harbours": [HARBOUR_NAMES[kind] for kind in board["harbours"]],
            "phase": "setup",
            "active": int(game["active"]),
            "players": [{}] * 4,
        }
    )


def follow(game, action, before, after):
    """Repeat in our game a move that fastcatan made, with the same luck."""
    seat, move = game.actor, game.move_name(action)
    gained = after["hands"].astype(int) - before["hands"]
    if move == "roll":
        move += f" = {after['dice']}"
    elif move == "buy":
        move += f" = {CARD_NAMES[(before['deck'] != after['deck']).argmax()]}"
    elif move.startswith("robber"):
        game.play(move)
        if not gained.any():
            return
        move = "steal"  # it robs a sole victim without asking
    if move.startswith("steal"):
        move = f"steal {gained.sum(axis=1).argmin()} = {RESOURCE_NAMES[gained[seat].argmax()]}"
    game.play(move)


def new_bridge():
    return alphabeta.AlphaBeta(GameBatch(1, seed=0))


def choice_of(bridge, game, mask):
    return bridge.choose_one(game._states[0], mask, alphabeta.mirror(game._states)[0])


def test_alphabeta_decides_through_the_bridge_as_in_its_own_games(fastcatan):
    engine, bridge, ours = fastcatan.Env(), new_bridge(), alphabeta.translation()
    banned = np.packbits(np.isin(np.arange(320), range(268, 286)), bitorder="little").view("u8")
    agreed = compared = 0
    for seed in range(12):
        engine.reset(seed)
        game = our_copy_of(engine)
        while game.actor is not None and engine.phase != 3:
            before = snapshot_of(engine)["game"]
            mirrored = alphabeta.mirror(game._states)[0]["game"]
            long_roads = [state["road_lengths"].clip(2) for state in (before, mirrored)]
            if not np.array_equal(*long_roads) or (before["hands"] != mirrored["hands"]).any():
                break  # its rules for blocked roads and a short bank are not ours
            for name in ("corners", "edges", "cards", "new_cards", "harbours", "points", "flag"):
                assert np.array_equal(mirrored[name], before[name]), name
            theirs = engine.ab_decide(game.actor, 2, False, banned, 1)
            action, mask = ours[game.actor, theirs], game.observe(game.actor)["action_mask"]
            if not mask[action]:
                break
            compared += 1
            agreed += choice_of(bridge, game, mask) == action
            engine.step(theirs)
            follow(game, action, before, snapshot_of(engine)["game"])
    print(agreed, compared)
    assert compared > 2000
    assert agreed / compared > 0.995
    assert len(set(ours[0, :CORNERS])) == CORNERS


def test_random_loses_to_alphabeta_which_is_marked_and_keeps_to_our_rules(fastcatan):
    report = katan_agents.evaluate("random", "alphabeta", 24, **OFFICIAL)
    assert [agent.wins for agent in report.agents] == [0, 24]
    assert [agent.sees_all_cards for agent in report.agents] == [False, True]
    assert len(report.replaced_moves) < 0.001 * report.agents[1].decisions
    assert "sees all cards" in str(report)


def test_alphabeta_declines_offers(fastcatan):
    greedy, outsider = katan_agents.evaluate("greedy", "alphabeta", 8, rules="official").agents
    assert greedy.offers > 0
    assert greedy.player_trades == outsider.offers == 0


def test_a_move_that_our_rules_refuse_is_replaced_and_counted(fastcatan, position):
    players = [{"cards": {"plenty": 1}, "hand": {"ore": 3}, "settlements": [0]}, {}, {}, {}]
    players[0]["cards"]["knight"] = 1
    game = Game.from_position(position(*players, rules="katan", phase="roll"))
    bridge, mask = new_bridge(), game.observe(0)["action_mask"]
    action = choice_of(bridge, game, mask)
    assert mask[action]
    assert len(bridge.replaced) == 1
    assert "only a knight" in bridge.replaced[0]


def test_alphabeta_refuses_a_table_that_it_cannot_play(fastcatan):
    with pytest.raises(KatanError, match="only with players 4"):
        katan_agents.evaluate("random", "alphabeta", 3, players=3)
