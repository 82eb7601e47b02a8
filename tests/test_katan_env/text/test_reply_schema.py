"""The schema of a constrained reply allows every legal move, and no other."""

import json
import re

import numpy as np
import pytest
from helpers import RESOURCES, game_with, random_play

from katan_env import IllegalMove
from katan_env.game import states_of
from katan_env.text.notation import write_terms
from katan_env.text.replies import read_within, reply_schema


def schema_of(game, talk=True, longest=100):
    return reply_schema(states_of(game), game.observe(game.actor)["action_mask"], talk, longest)


def is_legal(game, move):
    try:
        return bool(game.copy().play(move))
    except IllegalMove:
        return False


def test_the_listed_moves_are_the_legal_ones_in_every_phase():
    phases = set()
    for game in random_play(4, moves=900):
        if game.actor is not None and not states_of(game)["is_drafting"][0]:
            listed, *offers = schema_of(game)["properties"]["move"]["anyOf"]
            names = map(game.move_name, np.flatnonzero(game.observe(game.actor)["action_mask"]))
            assert listed["enum"] == game.legal_moves()
            assert bool(offers) == any(name.startswith(("offer", "counter")) for name in names)
            phases.add(game.phase)
    assert len(phases) >= 8


@pytest.mark.parametrize("is_counter", [False, True])
@pytest.mark.parametrize("hand", [(0, 0, 1, 0, 0), (2, 0, 10, 1, 0), (1, 2, 3, 9, 17)])
def test_an_offer_of_any_cards_fits_exactly_if_it_is_legal(hand, is_counter):
    held = {"hand": dict(zip(RESOURCES, hand, strict=True))}
    game = game_with(held)
    if is_counter:
        game = game_with({"hand": {"ore": 1}}, held, moves=["offer 1 ore for 1 wool"])
    pattern = schema_of(game)["properties"]["move"]["anyOf"][1]["pattern"]
    random, legal = np.random.default_rng(0), 0
    for _ in range(600):
        gives = random.integers(0, np.add(hand, 1 + (random.random(5) < 0.2)))
        gives *= random.random(5) < 0.7
        asks = random.integers(0, 21, 5) * (random.random(5) < np.where(gives, 0.1, 0.5))
        move = write_terms(gives, asks, is_counter)
        fits = bool(re.search(pattern, move))
        assert fits == is_legal(game, move), move
        legal += fits
    assert 50 < legal < 550


def test_the_thought_comes_first_and_a_remark_only_with_talk():
    game = game_with()
    assert schema_of(game)["required"] == ["thought", "move", "say"]
    assert list(schema_of(game, talk=False)["properties"]) == ["thought", "move"]
    assert "maxLength" not in json.dumps(schema_of(game, longest=None))


@pytest.mark.parametrize(
    ("reply", "reading"),
    [
        ('{"thought": "<think> Move: buy", "move": "end", "say": "Hi"}', ("end", "Hi")),
        ('<think>Hm.</think>\n{"thought": "", "move": "end"}', ("end", "")),
        ('{"move": "offer 2 ore for 19 wool"}', ("offer 2 ore for 19 wool", "")),
        ('{"move": "offer 3 ore for 1 wool"}', None),
        ('{"move": "buy"}', None),
        ('{"move": ["end"]}', None),
        ('{"action": "end"}', None),
        ('["end"]', None),
        ("Move: end", None),
    ],
)
def test_only_a_reply_within_the_schema_is_read(reply, reading):
    assert read_within(schema_of(game_with({"hand": {"ore": 2}})), reply) == reading
