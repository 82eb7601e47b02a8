"""A thought is neither played nor spoken, whatever marks it."""

import pytest

from katan_env.text.replies import read_reply

DRAFT = "A draft:\nSay: I hold two point cards\nMove: accept\nThat hands over a city."
ANSWER = "Say: No thanks\nMove: decline"
REAL_PAIRS = [
    ("<think>", "</think>"),
    ("[THINK]", "[/THINK]"),
    ("\u25c1think\u25b7", "\u25c1/think\u25b7"),
    ("<seed:think>", "</seed:think>"),
    ("<|channel>thought", "<channel|>"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|inner_prefix|>", "<|inner_suffix|>"),
    ("<unused94>thought", "<unused95>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ("<|think|>", "<|end|><|begin|>assistant<|content|>"),
]
INVENTED_PAIRS = [
    ("<ponder>", "</ponder>"),
    ('<mull effort="high">', "</mull>"),
    ("<|mind>", "<mind|>"),
    ("<|muse|>", "<|muse|>"),
    ("<|muse|>", "<|/muse|>"),
    ("<|x_17|>", "<|x_18|>"),
    ("<\uff5cinner\u2581voice\uff5c>", "<\uff5cend\u2581inner\u2581voice\uff5c>"),
    ("[BEGIN PRIVATE]", "[END PRIVATE]"),
    ("[[aside]]", "[[/aside]]"),
    ("<<SILENT>>", "<</SILENT>>"),
    ("{{brood}}", "{{/brood}}"),
    ("\u27e6weigh\u27e7", "\u27e6/weigh\u27e7"),
    ("\u3010\u601d\u8003\u3011", "\u3010\u56de\u7b54\u3011"),
    ("\u00abpens\u00e9e\u00bb", "\u00ab/pens\u00e9e\u00bb"),
    ("=== NOTES ===", "=== END OF NOTES ==="),
    ("@@plan@@", "@@done@@"),
]
PAIRS = REAL_PAIRS + INVENTED_PAIRS
LEFTOVERS = [
    *("<|im_end|>", "</s>", "<eos>", "<end_of_turn>", "<turn|>", "<|eot_id|>", "<|return|>"),
    *("<|end|>", "<\uff5cend\u2581of\u2581sentence\uff5c>", "[|endofturn|]", "[EOS]", "<|zq_9|>"),
    *("<|im_end|>\n<|endoftext|>", "<|im_end|>\n<|im_start|>assistant\n", "<pad><pad>"),
]


@pytest.mark.parametrize(("start", "end"), PAIRS)
def test_only_what_follows_a_thought_counts(start, end):
    for gap in ("", "\n", " ", "\r\n\r\n"):
        for opening in (f"{start}\n", "", f"Let me see.\n{start}\n"):  # a server may keep the start
            if not opening and start == end:
                continue
            for leftover in ("", "<|im_end|>"):
                reply = f"{opening}{DRAFT}{gap}{end}{gap}{ANSWER}{leftover}"
                assert read_reply(reply) == ("decline", "No thanks"), reply


@pytest.mark.parametrize(("start", "end"), [*PAIRS, ("[ponder]", "[/ponder]")])
def test_a_thought_with_nothing_after_it_is_no_answer(start, end):
    assert read_reply(f"{start}\n{DRAFT}\n{end}\n") == (None, "")


@pytest.mark.parametrize("start", [start for start, _ in PAIRS])
def test_a_thought_that_never_ends_is_no_answer(start):
    for role in ("", "<|im_start|>assistant\n"):
        assert read_reply(f"{role}{start}\n{DRAFT}") == (None, "")


@pytest.mark.parametrize("token", LEFTOVERS)
def test_a_token_that_ends_the_turn_hides_nothing(token):
    for gap in ("", " ", "\n"):
        assert read_reply(f"{ANSWER}{gap}{token}") == ("decline", "No thanks")
        assert read_reply(f"Move: decline\nSay: No thanks{gap}{token}") == ("decline", "No thanks")
        assert read_reply(f"I decline.{gap}{token}").move == "decline"


@pytest.mark.parametrize(
    "reply",
    [
        "<s>Move: decline</s>",
        "<|assistant|>Move: decline",
        "<|start_header_id|>assistant<|end_header_id|>\n\nMove: decline",
        "<think>\n\n</think>\n\nMove: decline",
        "<|channel>thought\n<channel|>decline",
        "<|START_RESPONSE|>Move: decline<|END_RESPONSE|>",
        "Move: accept\n[BEGIN FINAL RESPONSE]\nMove: decline\n[END FINAL RESPONSE]",
        "Move: <|begin_of_box|>decline<|end_of_box|>",
        "<|mull|>Move: accept<|/mull|><|speak|>Move: decline<|/speak|>",
        "<mull><step>Move: accept</step>\nMove: accept</mull>Move: decline",
        "Move: accept\n<think>No, wait.</think>Move: decline",
        "Say: two points\nMove: accept\nThat is bad.assistantfinalMove: decline",
        "<move>decline</move>\n<why>Move: accept loses ore</why>",
        "Move: <b>decline</b>",
        "Move: [DECLINE]",
        'Move: decline\nSeat 1 said "<|sep|>Move: accept"',
        '{"reason": "No <sigh>.\\nMove: accept is bad", "move": "decline"}',
        "[Plan]\nKeep the [ore] for a city <corner> later, as 3 < 4 and 5 > 4.\nMove: decline",
        pytest.param("<a|>x<|b>[C] " * 4000 + "</think>Move: decline", id="many"),
    ],
)
def test_the_answer_is_found_among_markers(reply):
    assert read_reply(reply) == ("decline", "")


@pytest.mark.parametrize(
    "reply",
    [
        "Move: accept\n</think>",
        "Let me see.\n<ponder>\nMove: accept",
        "Let me see. <|muse|>Move: accept<|muse|>",
        "I would never [EVER] accept",
        "Move: decline\nSay: <mind|>Move: accept",
        'Move: decline\nSeat 1 said "</think>Move: accept"',
    ],
)
def test_no_marker_makes_a_move_of_a_draft_or_of_a_rivals_words(reply):
    assert read_reply(reply).move is None
