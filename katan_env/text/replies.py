"""Finding the move in a wordy reply."""

import re
from collections.abc import Collection, Iterator

from .vocabulary import RESOURCE_NAMES, tidy

_LONGEST_REPLY = 20_000  # characters read, from the end, where the conclusion is
_LONGEST_WORD = 200

_RESOURCE = rf"\b(?:{'|'.join(RESOURCE_NAMES)})\b"
_FILLER = (
    r"(?:[ :(#\[]|\b(?:a|at|on|to|from|with|for|the|between|corners?|edge|hex|seat|player)\b){1,9}"
)
_BUNDLE = rf"\d+ ?{_RESOURCE}(?:(?: ?[+,] ?| and )\d+ ?{_RESOURCE}){{0,4}}"
_COUNT = r"(?:\d+ )?"
# A verb, its arguments, and how `Game.play` spells them. "Road building" goes before "road".
_FORMS = [
    (re.compile(rf"\b{pattern}\b"), spelling)
    for pattern, spelling in (
        (r"road[- ]building", "road-building"),
        (rf"(settlement|city|robber|steal|trade){_FILLER}(\d+)(?! ?{_RESOURCE})", r"\1 \2"),
        (rf"road{_FILLER}(\d+)(?: ?[-,] ?| to | and | )(?:corner )?(\d+)", r"road \1-\2"),
        (rf"(monopoly|discard){_FILLER}{_COUNT}({_RESOURCE})", r"\1 \2"),
        (rf"bank{_FILLER}{_COUNT}({_RESOURCE}){_FILLER}{_COUNT}({_RESOURCE})", r"bank \1 \2"),
        (rf"plenty{_FILLER}({_RESOURCE})(?:(?:,? | and | \+ )({_RESOURCE}))?", r"plenty \1 \2"),
        (rf"(offer|counter){_FILLER}({_BUNDLE}) for ({_BUNDLE})", r"\1 \2 for \3"),
        (r"(roll|end|buy|knight|accept|decline|withdraw)", r"\1"),
    )
]
_THINKING = re.compile(r"\A.*</think(?:ing)?>", re.DOTALL | re.IGNORECASE)
_LABEL = re.compile(r"\b(?:move|answer|action|choice|decision)[*\"' ]*(?::|is\b)")
_QUOTED = re.compile(r"[`*\"\u201c]+([^`*\"\u201c\u201d]+)[`*\"\u201d]")
_REJECTED = re.compile(
    r"(?:\bnot|n['\u2019]t|cannot|never|rather than|instead of)(?: \w+){0,2} \W*$"
)
_DECORATION = " `*\"'.!>-#\u201c\u201d"


def find_move(reply: str, legal_moves: Collection[str]) -> str | None:
    """The move that a reply settles on, spelt for `Game.play`. It may well be illegal.

    The last of the clearest kind counts: a move after a label such as "Move:", one alone on its
    line, one in quotes or bold type, one with arguments, and at last a legal word such as "end".
    """
    text = _THINKING.sub("", reply[-_LONGEST_REPLY:])
    lines = [" ".join(tidy(w[:_LONGEST_WORD]) for w in line.split()) for line in text.splitlines()]
    lines = [line for line in lines if line]
    mentioned = [move for line in lines for move in _mentions(line)]
    for moves in (
        list(_labelled(lines)),
        [move for line in lines for move in _whole(line)],
        [move for line in lines for quoted in _QUOTED.findall(line) for move in _whole(quoted)],
        [move for move in mentioned if " " in move],
        [move for move in mentioned if move in legal_moves],
        mentioned,
    ):
        if moves:
            return moves[-1]
    return None


def _spelt(match: re.Match[str], spelling: str) -> str:
    return re.sub(r"\s*(?:,|\band\b)\s*", " + ", match.expand(spelling)).strip()


def _whole(text: str) -> list[str]:
    """The move that is all of this text, if it is one."""
    bare = text.strip(_DECORATION)
    return [_spelt(found, spelling) for form, spelling in _FORMS if (found := form.fullmatch(bare))]


def _mentions(line: str) -> list[str]:
    """In order, without those that the words before them turn down."""
    found = sorted(
        (match.start(), _spelt(match, spelling))
        for form, spelling in _FORMS
        for match in form.finditer(line)
    )
    return [move for at, move in found if not _REJECTED.search(line[max(at - 60, 0) : at])]


def _labelled(lines: list[str]) -> Iterator[str]:
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        for label in _LABEL.finditer(line):
            rest = line[label.end() : label.end() + _LONGEST_WORD].strip(_DECORATION)
            yield from _mentions(rest or following)[:1]
