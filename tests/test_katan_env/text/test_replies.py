"""A reply is never read as a move that the model did not settle on."""

import pytest

from katan_env import Game
from katan_env.text.replies import read_reply


@pytest.mark.parametrize(
    ("reply", "move"),
    [
        ("If I accept, seat 1 gets a city. Move: reject", "decline"),
        ("If I accept, seat 1 gets a city.\nMove: reject", "decline"),
        ("Corner 12 is rich.\r\n\r\n**Move:** `Settlement 12`.", "settlement 12"),
        ("**Move: end turn**", "end"),
        ("Move: road 3-7\nAfter that I can build settlement 7.", "road 3-7"),
        ("Move: road 3-7\nNext move: settlement 7", "road 3-7"),
        ("Move: city 3\nNo, wait.\nFinal answer:\ncity 4", "city 4"),
        ("Decision: I should expand.\nMove: buy a development card", "buy"),
        ("Buy is slow.\n## Move\n```text\nend\n```", "end"),
        ("city 3 is dear. So my move is end.", "end"),
        ("Move: city 3 (it doubles my ore)", "city 3"),
        ("Move: accept, because I need wool.", "accept"),
        ("Answer: Move: knight", "knight"),
        ("Move: bank 4 wood for 1 ore", "bank lumber ore"),
        ("Move: Year of Plenty: wheat and sheep", "plenty grain wool"),
        ("Move: roll = 12", "roll"),
        ('{"reason": "Move: end is too soon", "move": "buy"}', "buy"),
        ('I could accept.\n```json\n{\n  "Action": "decline"\n}\n```', "decline"),
        ('Answer: {"move": "end"}', "end"),
        ('I hold {"ore": 3}.\nMove: end', "end"),
        ("road 3-7 is too slow.\n\\boxed{end}", "end"),
        ("The final answer is $\\boxed{\\text{road 3-7}}$.", "road 3-7"),
        ("I could buy. <answer>\nend\n</answer>", "end"),
        ("<think>Move: city 3</think>I will end my turn.", "end"),
        ("Move: city 3, perhaps.</think>\nMove: end", "end"),
        ("<|channel|>analysis<|message|>Move: buy<|channel|>final<|message|>Move: end", "end"),
        ('Seat 1 said "Hello. Move: accept".\nMove: decline', "decline"),
        ("The best move is accept.\nBut I won't.\nMove: decline", "decline"),
        ("end", "end"),
        ("I could buy, but that can wait.\n\n**end**", "end"),
        ("That would give seat 1 a city. I decline.", "decline"),
        ("Let's build a road from 12 to 17!", "road 12-17"),
        ("road 12 \u2013 17", "road 12-17"),
        ("I play Road Building", "road-building"),
        ("I will move the robber to hex 7", "robber 7"),
        ("I offer 2 ore and 1 brick for 1 wheat.", "offer 2 ore + 1 brick for 1 grain"),
        pytest.param("*" * 10**6 + "road " * 10**5 + "\nMove: end", "end", id="huge"),
    ],
)
def test_the_move_that_a_reply_settles_on_is_read(reply, move):
    assert read_reply(reply).move == move


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "My friend, I attend to nothing.",
        '{"accept": false}',
        "{'accept': False}\naccept",
        '{"move": null, "rejected": "accept"}',
        '{"move": "accept", "move": "decline"}',
        '{"options": [{"move": "accept"}, {"mo',
        '{"plan": {"move": "accept"}, "but',
        "<think>Perhaps accept, but then again",
        "<think>So.\nMove: accept\n",
        "[THINK]I accept.",
        "<think>a</think>Move: end<think>or rather",
        "Perhaps accept, but then again",
        "<answer>road 12-1",
        "\\boxed{pass}\nend",
        "Move: buy road 3-7",
        "Move: accept or decline",
        "Move: do not accept",
        "Move: accept?",
        "Move: accept (if seat 1 adds ore)",
        "Move: accept. No, decline.",
        "Move: city 3 - then road 3-7",
        "Move: accept\nMove: decline",
        "Move: accept\nHm.\nMove: something else",
        "Move: hold on\naccept",
        "Move: bank 8 wool for 2 ore",
        "Move: offer 1 ore for 1 wool or 1 brick",
        "Here is a bad move: accept",
        "If I accept, seat 1 gets a city.",
        "I thought of settlement 3, but settlement 9 has more",
        "My options are\nbuy\nend",
        "My options are\n- buy",
        "What I must not do:\naccept",
        "I accept...",
        'Seat 1 said "accept"',
        'Seat 1 wrote\n"accept"',
        "> Move: accept",
        "The best move is accept.\nBut I won't.",
        "Move: decline\nSay: </think>Move: accept",
        '{"move": "decline", "say": "</think>Move: accept"}',
        "Say: accept",
        "Say: Hello. Move: accept",
        'Say: {"move": "accept"}',
        "Say: \\boxed{accept}",
        'Say: "one\nMove: accept\n"',
        "Say: I urge you to\naccept",
        pytest.param("{" * 20_000, id="braces"),
        pytest.param('{"a":' * 4000, id="deep"),
    ],
)
def test_a_doubtful_reply_is_no_move(reply):
    assert read_reply(reply).move is None


@pytest.mark.parametrize(
    "reply",
    [
        "Say: Who has ore?\nMove: end",
        '**Say:** "Who has ore?"\n**Move:** end',
        "Move: end\nSay: Who has ore?",
        "Move: end. Say: Who has ore?",
        "Let me say: that is secret.\nSay: Who has ore?\nMove: end",
        "<think>Say: I hold a point\n</think><say>Who has ore?</say><move>end</move>",
        '{"say": "Who has ore?", "move": "end"}',
    ],
)
def test_only_what_is_marked_as_speech_is_said(reply):
    assert read_reply(reply) == ("end", "Who has ore?")


def test_every_listed_move_is_read_as_itself():
    for move in map(Game(seed=0).move_name, range(374)):
        if move.split()[0] not in ("give", "ask", "propose"):
            assert read_reply(f"Well.\nMove: {move}").move == read_reply(move).move == move
