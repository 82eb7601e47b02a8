"""A model's reply: the move that it settles on, its words to the table, and a schema for both.

A wrong guess would be played as the model's choice, and a miss costs only another question. So a
move is taken from an explicit answer, or from a last sentence that is nothing but a move.

An explicit answer has a label (`Move: end`), a JSON key, a tag or a box. A reason may follow it.
Two that differ count as none, unless only the last is called final.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from ..engine.action_ids import KIND_OF, Kind
from ..engine.components import BANK_SUPPLY, RESOURCES
from ..engine.state import Phase
from ..support import Array
from .checked_play import listed_moves
from .history import LONGEST_REMARK
from .thoughts import without_thoughts
from .vocabulary import RESOURCE_NAMES, tidy

_LONGEST_REPLY = 20_000  # characters read, from the end, where the conclusion is
_LONGEST_ANSWER = 400

_RESOURCE = rf"\b(?:{'|'.join(RESOURCE_NAMES)})\b"
_FILLER = (
    r"(?:[ :#]|\b(?:a|at|on|to|from|with|for|the|between|corners?|edge|hex|seat|player)\b){1,9}"
)
_BUNDLE = rf"\d+ ?{_RESOURCE}(?:(?: ?[+,] ?| and )\d+ ?{_RESOURCE}){{0,4}}"
_COUNT = r"(?:\d+ )?"
_DIE_CAST = r"(?: = [\w-]+)?"  # chance is drawn, whatever the model hopes for
# A verb, its arguments, and how `Game.play` spells them.
_FORMS = [
    (re.compile(rf"\b{pattern}\b"), spelling)
    for pattern, spelling in (
        (r"road-building(?: card)?", "road-building"),
        (rf"(settlement|city|robber|steal|trade){_FILLER}(\d+){_DIE_CAST}", r"\1 \2"),
        (rf"road{_FILLER}(\d+)(?: ?[-,] ?| to | and | )(?:corner )?(\d+)", r"road \1-\2"),
        (rf"(monopoly|discard){_FILLER}(?:1 )?({_RESOURCE})", r"\1 \2"),
        (rf"bank{_FILLER}{_COUNT}({_RESOURCE}){_FILLER}(?:1 )?({_RESOURCE})", r"bank \1 \2"),
        (rf"plenty{_FILLER}({_RESOURCE})(?:(?:,? | and | \+ )({_RESOURCE}))?", r"plenty \1 \2"),
        (rf"(offer|counter){_FILLER}({_BUNDLE}) for ({_BUNDLE})", r"\1 \2 for \3"),
        (rf"roll(?: the dice| dice)?{_DIE_CAST}", "roll"),
        (r"end(?:(?: my| the)?[ -]turn)?", "end"),
        (rf"buy(?:(?: a)?(?: development)? card)?{_DIE_CAST}", "buy"),
        (r"knight(?: card)?", "knight"),
        (r"(accept|withdraw)(?: (?:the|this|my) (?:offer|trade))?", r"\1"),
        (r"(?:decline|reject)(?: (?:the|this) (?:offer|trade))?", "decline"),
    )
]
_INTENT = re.compile(
    r"(?:i(?:['\u2019]ll| will)? |let['\u2019]s )?(?:(?:choose|pick)(?: to)? )?"
    r"(?:(?:play|build|place|move) )?(?:(?:a|the|my) )?"
)
_REASON = re.compile(r"\.(?: |$)| \(|,? (?:because|since) | - ")
_DOUBT = re.compile(r"\?|n['\u2019]t\b|\b(?:no|not|never|or|if|unless|but|wait|maybe|perhaps)\b")
_MARKUP = re.compile(r"\\(?:boxed|text\w*|math\w+)\b|\\[()\[\]]|</?\w+>|[`*$\"{}\u201c\u201d]")
_IN_QUOTES = re.compile(r'\A["\u201c]([^"\u201c\u201d]*)["\u201d]\Z')
_DECODER = json.JSONDecoder(object_pairs_hook=tuple, strict=False)  # a key may come twice
_EDGES = " .!_'[]<>"

_ANSWER = "(?:move|answer|action|choice|decision)"
_LABEL = rf"(?:(?:my|the) )?(?:(?:final|chosen|best)[ _])?{_ANSWER}"
_SAY = r"\bsay[*_ ]{0,4}:[*_ \t]*"
_SENTENCE_START = r"(?:^[ \t#*_`-]{0,12}|(?<=[.!?] )[*_`]{0,3})(?:(?:so|therefore),? )?"
# What starts first takes all that is inside it, so speech and quotations hold no answers.
_KINDS_OF_PART = (
    rf'{_SENTENCE_START}{_SAY}(?P<speech>"[^"]{{0,2000}}"[ \t]*$|.*)',
    r"<say>(?P<tagged_speech>(?s:.*?))(?:</say>|\Z)",
    rf"{_SENTENCE_START}(?P<label>{_LABEL})[*_ ]{{0,4}}"
    r"(?::| is:|(?P<prose> is\b)|$)[*_]{0,3}"
    rf"(?:\s|```\w*\n)*(?P<answer>(?:(?!{_SAY}|<say>).)*)",
    rf"<(?P<tag>(?:final_)?{_ANSWER})>(?P<tagged>(?s:.{{0,500}}?))(?:</(?P=tag)>|(?P<open>\Z))",
    r"\\boxed\{(?P<boxed>(?:[^{}]|\{[^{}]*\}){0,500})\}",
    r"(?P<json>\{)",
    r'"[^"\n]*"|\u201c[^\u201d\n]*\u201d|^>.*',
    rf"(?P<aside>{_SAY}.*)",  # "I would say: ..." is neither spoken nor an answer
)
_PARTS = re.compile("|".join(_KINDS_OF_PART), re.IGNORECASE | re.MULTILINE)


class Reading(NamedTuple):
    move: str | None  # spelt for `Game.play`; it may well be illegal
    words: str


class _Part(NamedTuple):
    kind: str  # "answer", "final", "speech", or "data" for JSON that is neither
    text: str


def read_reply(reply: str) -> Reading:
    text = without_thoughts(reply.replace("\r\n", "\n"))
    if len(text) > _LONGEST_REPLY:
        text = text[-_LONGEST_REPLY:].partition("\n")[2]
    parts = list(_parts(text))
    words = " ".join(part.text for part in parts if part.kind == "speech")
    if answers := [part for part in parts if part.kind in ("answer", "final")]:
        return Reading(_settled(answers), words)
    return Reading(None if parts else _closing_move(text), words)


def _parts(text: str) -> Iterator[_Part]:
    at = 0
    while found := _PARTS.search(text, at):
        at = found.end()
        if (speech := found["speech"] or found["tagged_speech"]) is not None:
            yield _Part("speech", _IN_QUOTES.sub(r"\1", speech.strip(" \t*")))
        elif name := found["label"] or found["tag"]:
            answer = found["answer"] or (found["open"] is None and found["tagged"]) or ""
            if answer.lstrip().startswith("{") and found["label"]:
                at = found.start("answer")
            else:  # "The best move is..." may be on the way to another
                yield _answer(name, "" if found["prose"] and text[at:].strip() else answer)
        elif found["boxed"] is not None:
            yield _Part("answer", found["boxed"])
        elif found["json"]:
            yield _Part("data", "")
            try:
                pairs, at = _DECODER.raw_decode(text, found.start())
                yield from _json_parts(pairs)
            except (ValueError, RecursionError):
                if re.match(r'\s*"', text[at : at + 99]):  # broken JSON, with no end to be found
                    yield _Part("answer", "")
                    at = len(text) - len(text[at:].partition("\n\n")[2])


def _json_parts(pairs: tuple[tuple[str, Any], ...]) -> Iterator[_Part]:
    for key, value in pairs:
        if key.lower() == "say" and isinstance(value, str):
            yield _Part("speech", value)
        elif re.fullmatch(_LABEL, key, re.IGNORECASE):
            yield _answer(key, value if isinstance(value, str) else "")


def _answer(name: str, text: str) -> _Part:
    return _Part("final" if "final" in name.lower() else "answer", text)


def _settled(answers: list[_Part]) -> str | None:
    """The last answer, unless an earlier one names another move and the last is not "final"."""
    *earlier, last = [_answered(answer.text) for answer in answers]
    is_firm = answers[-1].kind == "final" and sum(each.kind == "final" for each in answers) == 1
    return last if is_firm or set(earlier) <= {last, None} else None


def _answered(answer: str) -> str | None:
    """One move. A reason may follow, if it neither hedges nor names another."""
    if len(answer) > _LONGEST_ANSWER:
        return None
    text = re.sub(rf"^{_LABEL} ?: ?", "", _plain(answer))
    if move := _whole_move(text):
        return move
    said, *reason = _REASON.split(text, maxsplit=1)
    if not (move := _whole_move(said)) or _DOUBT.search(rest := "".join(reason)):
        return None
    others = {_spelt(found, spelling) for form, spelling in _FORMS for found in form.finditer(rest)}
    return move if others <= {move} else None


def _closing_move(text: str) -> str | None:
    """A last line that is a move and no item of a list, or a last sentence such as "I accept."."""
    lines = [line.strip() for line in text.splitlines() if line.strip(" \t`")]
    if not lines or len(last := lines[-1]) > _LONGEST_ANSWER or last.startswith(("* ", ">")):
        return None
    if len(lines) > 1 and (lines[-2].rstrip("*").endswith((":", ",")) or last[0] in '"\u201c'):
        return None
    sentence = re.split(r"(?<=[.!]) ", _plain(last))[-1]
    if sentence != _plain(last) and not re.fullmatch(r"(?:i|let)\b.*[.!]", sentence):
        return None
    move = _whole_move(sentence)
    others = {_whole_move(_plain(line)) for line in lines[:-1] if len(line) <= _LONGEST_ANSWER}
    return move if others <= {move, None} and not last.endswith("..") else None


def _plain(text: str) -> str:
    """Tidied word by word, so that a dash between words stays apart from them."""
    words = " ".join(map(tidy, _MARKUP.sub("", text).replace("\\ ", " ").split()))
    words = re.sub(r"\broad building", "road-building", words)
    return re.sub(r"\byear of plenty", "plenty", words)


def _whole_move(text: str) -> str | None:
    bare = text.strip(_EDGES)
    start = intent.end() if (intent := _INTENT.match(bare)) else 0
    for form, spelling in _FORMS:
        if found := form.fullmatch(bare, start):
            return _spelt(found, spelling)
    return None


def _spelt(match: re.Match[str], spelling: str) -> str:
    return re.sub(r"\s*(?:,|\band\b)\s*", " + ", match.expand(spelling)).strip()


def reply_schema(states: Array, mask: Array, talk: bool, longest: int | None) -> dict[str, Any]:
    """A JSON schema within which a model can name only a legal move.

    It writes the keys in this order. Some servers refuse lengths, so None sets none.
    """
    state, moves = states[0], [{"type": "string", "enum": listed_moves(states)}]
    if mask[KIND_OF == Kind.GIVE].any():
        verb = "counter" if state["phase"] == Phase.ANSWER else "offer"
        terms = _terms(state["hands"][state["actor"]])
        moves.append({"type": "string", "pattern": f"^{verb} ({terms})$"})
    thought, remark = (
        {"type": "string"} | ({} if longest is None else {"maxLength": length})
        for length in (longest, LONGEST_REMARK)
    )
    keys = {"thought": thought, "move": {"anyOf": moves}} | ({"say": remark} if talk else {})
    closed = {"required": [*keys], "additionalProperties": False}
    return {"type": "object", "properties": keys, **closed}


def _terms(hand: Array) -> str:
    """A pattern with one choice for each set of resources to give. Any others may be asked for."""
    choices, held = [], np.flatnonzero(hand).tolist()
    for size in range(1, RESOURCES):
        for given in combinations(held, size):
            gives = " [+] ".join(_up_to(hand[each], each) for each in given)
            asks = [_up_to(BANK_SUPPLY, each) for each in range(RESOURCES) if each not in given]
            choices.append(f"{gives} for {_some_of(*asks)}")
    return "|".join(choices)


def _up_to(most: int, resource: int) -> str:
    count = f"[1-{most}]" if most < 10 else f"([1-9]|1[0-{most - 10}])"
    return f"{count} {RESOURCE_NAMES[resource]}"


def _some_of(first: str, *rest: str) -> str:
    return f"({first}|({first} [+] )?{_some_of(*rest)})" if rest else first


def read_within(schema: dict[str, Any], reply: str, is_cut_off: bool = False) -> Reading | None:
    """None if the reply has left the schema."""
    text = reply if reply.lstrip().startswith("{") else without_thoughts(reply)
    if is_cut_off:
        return Reading(None, "") if text.lstrip()[:1] in "{" else None
    listed, *offers = schema["properties"]["move"]["anyOf"]
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        found = json.loads(text, strict=False)
        move, words = found["move"], found.get("say", "")
        if move in listed["enum"] or any(re.fullmatch(each["pattern"], move) for each in offers):
            return Reading(move, words if isinstance(words, str) else "")
    return None
