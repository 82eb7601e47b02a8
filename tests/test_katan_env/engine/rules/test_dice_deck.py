from collections import Counter

import numpy as np
import pytest
from helpers import game_with, played_game, random_play
from oracles import dice_deck_after

from katan_env import Game, GameBatch, IllegalMove, InvalidPosition, InvalidRecord, Record
from katan_env.observation import House

TWO_LEFT = [0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 1]


def rolls_of(game):
    return [int(move.split()[-1]) for move in game.moves() if move.startswith("roll")]


@pytest.mark.parametrize("draws", [1, 5, 24, 36])
def test_the_deck_and_its_odds_follow_a_deck_of_real_cards(draws):
    checked = 0
    for game in random_play(draws, players=2, dice_deck=draws, offers_per_turn=0, moves=400):
        if game.phase == "roll":
            deck = dice_deck_after(rolls_of(game), draws)
            left = game.observe(1)["house"][House.DICE_LEFT.span]
            assert left.tolist() == [deck[total] for total in range(2, 13)]
            assert game.outcomes("roll") == {f"roll = {n}": deck[n] / deck.total() for n in deck}
            checked += 1
    assert checked > 40


def test_every_card_left_is_as_likely_as_any_other():
    game = game_with(phase="roll", dice_deck=36, dice_left=[1, 0, 0, 0, 0, 2, 0, 0, 0, 0, 1])
    rolls = Counter(game.copy(seed).play("roll") for seed in range(800))
    assert rolls == pytest.approx({"roll = 2": 200, "roll = 7": 400, "roll = 12": 200}, abs=45)


def test_a_roll_that_is_not_in_the_deck_cannot_be_forced():
    game = game_with(phase="roll", dice_deck=36, dice_left=TWO_LEFT)
    before = game.position()
    with pytest.raises(IllegalMove, match="the dice deck has no 8 left"):
        game.play("roll = 8")
    assert game.position() == before
    with pytest.raises(InvalidRecord, match=r"line 4: the dice deck has no 8 left"):
        Record.loads(Record.of(game).dumps() + "roll = 8")


def test_the_deck_is_whole_again_after_its_last_draw():
    moves = ["roll = 12", "end", "roll = 5"]
    game = game_with(phase="roll", dice_deck=36, dice_left=TWO_LEFT, moves=moves)
    assert sum(game.position()["dice_left"]) == 36


def test_the_order_of_play_and_the_board_do_not_depend_on_the_deck():
    plain, with_deck = Game(seed=5).position(), Game(seed=5, dice_deck=1).position()
    assert {key: with_deck[key] for key in plain} == plain | {"version": 3}


def test_a_seed_gives_the_same_rolls_whatever_is_played():
    one = rolls_of(played_game(3, moves=300, dice_deck=7))
    other = rolls_of(played_game(3, moves=300, dice_deck=7, offers_per_turn=0))
    assert len(one) > 14
    assert one == other[: len(one)]


def test_the_next_game_of_a_batch_has_a_whole_deck():
    batch = GameBatch(4, seed=0, dice_deck=36, max_turns=5, offers_per_turn=0)
    while not batch.truncated.any():
        batch.step(batch.random_actions())
    left = batch.house[:, House.DICE_LEFT.span].sum(axis=1)
    assert np.array_equal(left == 36, batch.truncated)


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"dice_deck": 37}, "dice_deck must be from 0 to 36"),
        ({"dice_deck": True}, "dice_deck must be an integer"),
        ({"dice_left": TWO_LEFT}, "dice_deck is off"),
        ({"dice_deck": 34, "dice_left": TWO_LEFT}, "lacks 34 cards, but .* after 34 draws"),
        ({"dice_deck": 36, "dice_left": [2] * 11}, "dice_left for 2 must be from 0 to 1"),
        ({"dice_deck": 36, "dice_left": [1] * 12}, "must have 11 entries"),
    ],
)
def test_a_deck_that_cannot_arise_is_refused(keys, reason):
    with pytest.raises(InvalidPosition, match=reason):
        game_with(**keys)
