import copy
import json
import pickle

import numpy as np
import pytest
from helpers import CARD, game_with, make_position, played_game, run_python

import katan_env
from katan_env import Game, IllegalMove, InvalidPosition, KatanError, Rules


def test_one_seed_gives_one_game_in_any_process_and_the_import_needs_no_torch():
    script = (
        "import sys, katan_env, katan_agents\n"
        "game = katan_env.Game(seed=7)\n"
        "for _ in range(200): game.play(game.legal_moves()[0])\n"
        "print(game.moves(), {'torch', 'PIL', 'matplotlib', 'ray'} & set(sys.modules))"
    )
    game = Game(seed=7)
    for _ in range(200):
        game.play(game.legal_moves()[0])
    assert run_python("-c", script).stdout == f"{game.moves()} set()\n"
    assert Game(seed=8).position() != Game(seed=7).position()


def test_the_dice_of_a_seed_do_not_depend_on_the_play():
    def rolls(choice):
        game = Game(seed=5)
        while game.turns < 60 and game.winner is None:
            game.play(game.legal_moves()[choice])
        return [move for move in game.moves() if move.startswith("roll")][:40]

    assert rolls(0) == rolls(-1)


@pytest.mark.parametrize(
    "clone", [Game.copy, copy.copy, copy.deepcopy, lambda g: pickle.loads(pickle.dumps(g))]
)
def test_a_copy_is_independent_and_has_the_same_future(clone):
    game = played_game(1, moves=150, offers_per_turn=0)
    before, twin = game.position(), clone(game)
    future = [twin.play(twin.legal_moves()[0]) for _ in range(80)]
    assert game.position() == before
    assert [game.play(game.legal_moves()[0]) for _ in range(80)] == future


def test_a_copy_with_a_seed_keeps_the_past_and_has_that_seeds_chance():
    def future(game):
        return [game.play(game.legal_moves()[0]) for _ in range(80)]

    game = played_game(1, moves=150, offers_per_turn=0)
    unseeded, twin = game.copy(), game.copy(seed=5)
    assert (twin.position(), twin.moves()) == (game.position(), game.moves())
    assert future(twin) == future(Game.from_position(game.position(), seed=5))
    assert future(game.copy(seed=5)) != future(game.copy(seed=6))
    assert future(game) == future(unseeded)
    assert katan_env.Record.of(twin).game().position() == twin.position()


def test_outcomes_are_exact():
    assert game_with(phase="roll").outcomes("roll") == {
        f"roll = {total}": (6 - abs(total - 7)) / 36 for total in range(2, 13)
    }
    buyer = game_with({"hand": CARD}, {"cards": {"monopoly": 2, "plenty": 2, "knight": 1}})
    assert buyer.outcomes("buy") == {
        "buy = knight": 0.65,
        "buy = victory-point": 0.25,
        "buy = road-building": 0.1,
    }
    thief = game_with(
        {}, {"settlements": [0], "hand": {"ore": 3, "wool": 1}}, phase="steal", robber=0
    )
    action = int(thief.observe(0)["action_mask"].argmax())
    assert thief.outcomes(action) == {"steal 1 = wool": 0.25, "steal 1 = ore": 0.75}
    assert buyer.outcomes("end") == {"end": 1.0}
    with pytest.raises(IllegalMove):
        buyer.outcomes("roll")


@pytest.mark.parametrize(
    ("typed", "move"),
    [
        ("  ROAD  3 - 0 ", "road 0-3"),
        ("road 3\u20130", "road 0-3"),
        ("Bank Sheep Wheat", "bank wool grain"),
        ("year of plenty ore clay", "plenty brick ore"),
        ("offer 2 sheep+1 Wood for 1 wheat", "offer 1 lumber + 2 wool for 1 grain"),
    ],
)
def test_moves_may_be_typed_loosely(typed, move):
    player = {
        "settlements": [0],
        "hand": {"wool": 4, "brick": 1, "lumber": 1},
        "cards": {"plenty": 1},
    }
    assert game_with(player).play(typed) == move


@pytest.mark.parametrize(
    ("move", "reason"),
    [
        ("setlement 3", "did you mean 'settlement'"),
        ("settlement 54", "from 0 to 53"),
        ("road 0-53", "no edge joins"),
        ("roll = 13", "from 2 to 12"),
        ("end = 3", "only roll, buy and steal"),
        ("end now", "nothing follows end"),
        ("monopoly gold", "unknown resource"),
        ("steal 0", "player's own"),
        ("", "unknown move"),
    ],
)
def test_a_move_that_cannot_be_read_says_why(move, reason):
    with pytest.raises(IllegalMove, match=reason):
        game_with().play(move)


@pytest.mark.parametrize(
    ("action", "reason"),
    [
        (-1, "from 0 to 373"),
        (374, "from 0 to 373"),
        (2**70, "from 0 to 373"),
        (1.0, "integer"),
        ("roll", "integer"),
        (True, "integer"),
        (None, "integer"),
        (np.zeros(2, int), "integer"),
    ],
)
def test_an_action_of_the_wrong_type_or_range_says_so(action, reason):
    env = katan_env.env()
    env.reset(seed=0)
    for step in (Game().step, env.step):
        with pytest.raises(KatanError, match=reason):
            step(action)


@pytest.mark.parametrize(
    "make",
    [
        Game,
        katan_env.env,
        lambda **o: katan_env.GameBatch(2, **o),
        katan_env.SingleSeatEnv,
        katan_env.SingleSeatVectorEnv,
    ],
)
@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"offer_per_turn": 1}, "did you mean 'offers_per_turn'"),
        ({"rules": "oficial"}, "did you mean 'official'"),
        ({"players": 5}, "players must be from 2 to 4"),
        ({"players": "4"}, "players must be an integer"),
        ({"points_to_win": 2}, "points_to_win must be from 3"),
        ({"hand_limit": -1}, "hand_limit"),
        ({"robber_on_desert": "no"}, "true or false"),
    ],
)
def test_a_wrong_option_is_named(make, options, reason):
    with pytest.raises(KatanError, match=reason):
        make(**options)


def test_a_rules_value_survives_a_position():
    rules = Rules(robber_on_desert=True)
    position = json.loads(json.dumps(Game(rules=rules).position()))
    assert Game.from_position(position).rules == rules


@pytest.mark.parametrize(
    ("players", "keys", "reason"),
    [
        ([{"settlements": [0]}, {"cities": [3]}], {}, "distance rule"),
        ([{"settlements": [0], "cities": [0]}], {}, "two buildings"),
        ([{"roads": ["0-3"]}, {"roads": ["3-0"]}], {}, "two roads"),
        ([{"settlements": [0, 1, 2, 21, 26, 47]}], {}, "at most 5"),
        ([{"hand": {"ore": 10}}, {"hand": {"ore": 10}}], {}, "20 ore, but the game has 19"),
        ([{"hand": {"ore": -1}}], {}, "from 0 to 19"),
        ([{"knights": 10}, {"cards": {"knight": 5}}], {}, "15 knight cards"),
        ([{"hands": {}}], {}, "did you mean 'hand'"),
        ([], {"robber": 19}, "robber must be from 0 to 18"),
        ([], {"active": 4}, "active must be from 0 to 3"),
        ([], {"longest_road": 4}, "longest_road"),
        ([], {"phase": "over"}, "nobody has won"),
        ([], {"phase": "steal"}, "no move is legal"),
        ([], {"phase": "free-roads"}, "no move is legal"),
        ([], {"phase": "discard"}, "discards are owed"),
        ([], {"phase": "answer"}, "lead to phase main"),
        ([], {"phase": "roll", "dice": 8}, "comes before the roll"),
        ([{"settlements": [0]}], {"phase": "setup"}, "do not fit the set-up"),
        ([], {"phase": "setup", "order": [0, 0, 1, 2]}, "each seat once"),
        ([], {"new_cards": {"knight": 1}}, "among the active player's"),
        ([{"hand": {"ore": 1}}], {"card_counts": [{"observer": 1, "seat": 0}]}, "true hand"),
        ([], {"hexes": ["ore 7"] * 19}, "ore hexes"),
        ([], {"version": 5}, "newer"),
    ],
)
def test_an_impossible_position_is_refused_with_the_reason(players, keys, reason):
    with pytest.raises(InvalidPosition, match=reason):
        Game.from_position(make_position(*players, **keys))


def test_without_card_counts_counting_starts_from_the_hand_sizes_and_the_bank():
    game = game_with({"hand": {"ore": 1}}, {"hand": {"ore": 2, "wool": 1}}, {"hand": {"wool": 1}})
    (count,) = [c for c in game.position()["card_counts"] if (c["observer"], c["seat"]) == (0, 1)]
    assert (count["at_least"], count["at_most"]) == ({"wool": 1, "ore": 1}, {"wool": 2, "ore": 2})
