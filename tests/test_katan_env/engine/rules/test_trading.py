from itertools import product

import numpy as np
import pytest
from helpers import CITY, RESOURCES, game_with, held

from katan_env import IllegalMove, actions
from katan_env.actions import Kind
from katan_env.observation import Own, tensors

TABLE = [
    {"hand": {"wool": 3, "brick": 1}},
    {"hand": {"ore": 1}},
    {"hand": {"grain": 2}},
    {"hand": {"ore": 2}},
]


@pytest.mark.parametrize(
    ("corners", "ore_rate", "wool_rate"), [([], 4, 4), ([0], 3, 3), ([1], 2, 4), ([0, 5], 2, 3)]
)
def test_the_best_bank_rate_applies(corners, ore_rate, wool_rate):
    player = {"settlements": corners, "hand": {"ore": 5, "wool": 5}}
    game = game_with(player, moves=["bank ore brick", "bank wool brick"])
    assert held(game, 0) == {"brick": 2, "wool": 5 - wool_rate, "ore": 5 - ore_rate}


def test_a_harbour_serves_in_the_turn_that_it_is_settled():
    hand = {"brick": 1, "lumber": 1, "wool": 1, "grain": 1, "ore": 2}
    game = game_with({"roads": ["1-4"], "hand": hand}, moves=["settlement 1", "bank ore wool"])
    assert held(game, 0) == {"wool": 1}


@pytest.mark.parametrize(
    ("move", "reason"),
    [
        ("bank ore ore", "like for like"),
        ("bank ore wool", "bank has no wool"),
        ("bank brick grain", "takes 4 brick"),
    ],
)
def test_the_bank_refuses(move, reason):
    with pytest.raises(IllegalMove, match=reason):
        game_with({"hand": {"ore": 4, "brick": 3}}, {"hand": {"wool": 19}}, moves=[move])


def test_answers_go_clockwise_and_only_those_who_can_pay_may_accept():
    game = game_with(*TABLE, moves=["offer 2 wool for 1 ore", "accept"])
    assert (game.actor, game.active, game.legal_moves()) == (2, 0, ["decline"])
    for move in ("decline", "accept"):
        game.play(move)
    assert (game.actor, game.legal_moves()) == (0, ["trade 1", "trade 3", "withdraw"])
    game.play("trade 3")
    assert (held(game, 0), held(game, 1), held(game, 3)) == (
        {"brick": 1, "wool": 1, "ore": 1},
        {"ore": 1},
        {"wool": 2, "ore": 1},
    )


def test_a_counter_trades_on_its_own_terms_if_the_proposer_can_pay():
    answers = ["counter 1 ore for 1 lumber", "counter 2 grain for 1 brick + 3 wool", "decline"]
    game = game_with(*TABLE, moves=["offer 1 wool for 1 ore", *answers])
    assert game.legal_moves() == ["trade 2", "withdraw"]
    game.play("trade 2")
    assert (held(game, 0), held(game, 2)) == ({"grain": 2}, {"brick": 1, "wool": 3})


def test_an_offer_ends_without_a_trade_if_all_decline_or_it_is_withdrawn():
    for answers in (["decline"] * 3, ["accept", "decline", "decline", "withdraw"]):
        game = game_with(*TABLE, moves=["offer 1 wool for 1 ore", *answers])
        assert (game.phase, game.actor) == ("main", 0)
        assert [held(game, seat) for seat in range(4)] == [player["hand"] for player in TABLE]


@pytest.mark.parametrize(
    ("moves", "reason"),
    [
        (["offer 1 wool for 1 wool"], "both sides"),
        (["offer 4 wool for 1 ore"], "holds only 3 wool"),
        (["offer 1 ore for 1 wool"], "holds no ore"),
        (["offer 1 wool for 0 ore"], "from 1 to 19"),
        (["offer 1 wool for 20 ore"], "from 1 to 19"),
        (["offer 1 wool for 19 ore + 1 ore"], "at most 19"),
        (["offer 1 wool"], "reads like"),
        (["counter 1 wool for 1 ore"], "no offer to counter"),
        (["offer 1 wool for 1 ore", "offer 1 ore for 2 wool"], "only the active player"),
        (["offer 1 wool for 1 ore", "counter 2 ore for 1 wool"], "holds only 1 ore"),
        (["offer 1 wool for 1 ore", "accept", "decline", "decline", "trade 2"], "seat 2 declined"),
    ],
)
def test_players_may_not_trade_like_this(moves, reason):
    with pytest.raises(IllegalMove, match=reason):
        game_with(*TABLE, moves=moves)


def test_the_limit_on_offers_is_for_each_turn_and_spares_counters():
    asked = ["offer 1 wool for 1 ore", "counter 1 ore for 2 wool", "withdraw"]
    game = game_with(*TABLE[:2], seats=2, offers_per_turn=2, moves=asked * 2)
    with pytest.raises(IllegalMove, match="limit is 2 offers"):
        game.play(asked[0])
    for move in ("end", "roll = 2", "offer 1 ore for 1 wool"):
        game.play(move)
    assert game.phase == "answer"


def test_a_limit_of_zero_turns_trade_off_and_a_game_has_no_limit_by_default():
    with pytest.raises(IllegalMove, match="trade between players is off"):
        game_with(*TABLE, offers_per_turn=0, moves=["offer 1 wool for 1 ore"])
    assert (
        game_with(*TABLE[:2], seats=2, moves=["offer 1 wool for 1 ore", "decline"] * 300).phase
        == "main"
    )


def test_trading_and_building_interleave():
    player = {"settlements": [21, 26], "hand": {**CITY, "wool": 9, "ore": 5}}
    moves = [
        "city 21",
        "bank wool grain",
        "offer 1 wool for 1 ore",
        "accept",
        "trade 1",
        "bank wool grain",
        "city 26",
    ]
    assert game_with(player, {"hand": {"ore": 1}}, seats=2, moves=moves).points(0) == 4


def spoken(gives, asks):
    sides = (
        " + ".join(f"{n} {name}" for n, name in zip(side, RESOURCES, strict=True) if n)
        for side in (gives, asks)
    )
    return " for ".join(sides)


def proposals_by_ids(game, most_asked):
    """Every offer or counter that action ids reach."""
    found, seen, waiting = set(), set(), [game]
    while waiting:
        game = waiting.pop()
        legal = np.flatnonzero(game.observe(game.actor)["action_mask"])
        assert len(legal), "a draft has a dead end"
        for action in legal:
            if actions.kind(action) in (Kind.OFFER, Kind.PROPOSE):
                found.add(game.move_name(action).partition(" ")[2])
            elif actions.kind(action) in (Kind.GIVE, Kind.ASK):
                child = game.copy()
                child.step(action)
                own = tensors(child.observe(child.actor)).own
                if own[Own.DRAFT_ASKS.span].sum() <= most_asked and own.tobytes() not in seen:
                    seen.add(own.tobytes())
                    waiting.append(child)
    return found


@pytest.mark.parametrize("as_counter", [False, True])
def test_action_ids_reach_every_legal_trade_and_no_other(as_counter):
    hand = (2, 1, 1, 1, 3)
    player = {"hand": dict(zip(RESOURCES, hand, strict=True))}
    opening = ["offer 1 ore for 1 wool"] * as_counter
    legal = {
        spoken(gives, asks)
        for gives in product(*(range(count + 1) for count in hand))
        for asks in product(range(4), repeat=5)
        if any(gives) and 0 < sum(asks) <= 3 and not np.dot(gives, asks)
    }
    assert proposals_by_ids(game_with(player, player, moves=opening), 3) == legal


def test_the_largest_offer_can_be_composed_and_then_must_be_proposed():
    game = game_with({"hand": {"brick": 19}}, moves=["give brick"] * 19)
    while (action := game.observe(0)["action_mask"].argmax()) not in actions.ids(Kind.PROPOSE):
        game.step(action)
    assert game.observe(0)["action_mask"].sum() == 1
    assert game.move_name(action) == f"offer {spoken([19, 0, 0, 0, 0], [0, 19, 19, 19, 19])}"


def test_common_offers_take_one_decision():
    names = {actions.name(action) for action in actions.ids(Kind.OFFER)}
    assert len(names) == 100
    assert {
        f"offer {a} wool for {b} ore" for a, b in [(1, 1), (2, 1), (3, 1), (1, 2), (1, 3)]
    } <= names
