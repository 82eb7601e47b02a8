"""What the seats say to each other. It is only ever text, and no rule depends on it."""

import json
import re
import unicodedata
from collections.abc import Callable
from typing import NamedTuple

from ..errors import WrongType
from ..support.checks import brief
from ..support.files import plain_text

LONGEST_REMARK = 300  # characters
_UNSEEN = ("Cc", "Cf", "Cs")  # Unicode's control and format characters, and halves of pairs
_JOINERS = "\u200c\u200d"  # some scripts and emoji need these two
_NUMBER_WORDS = ("zero", "one", "two", "three")
_SEAT = rf"(?:[0-3]|{'|'.join(_NUMBER_WORDS)})\b"
_DETERMINER = (
    "an?|any|each|every|either|one|another|other|this|that|which|whichever|the(?= player)"
    "|first|next|last|same|leading|winning|losing"
)
_COUNTED = (
    "(?:bricks?|clay|lumber|woods?|wool|sheep|grains?|wheat|ores?|stones?|cards?|resources?"
    "|points?|vps?|roads|knights|times|turns|more|extra|free|spare|of|for (?:[0-9]|one|two))\\b"
)
_NAMED_SEATS = re.compile(
    # In "any player 2 wool", the player is described, and the number counts the wool.
    rf"\b(?:(?P<amount>(?:{_DETERMINER}) (?:seat|player) {_SEAT}(?:[ -]{_COUNTED}|:[0-9]))"
    rf"|(?:seat|player)[ #_-]{{0,2}}{_SEAT}|p[0-3]\b"
    rf"|(?:seats|players) #?{_SEAT}(?:(?:,? (?:and|or|&) |, ?|/)#?{_SEAT})+)",
    re.IGNORECASE | re.ASCII,
)
_ONE_SEAT = re.compile(_SEAT, re.IGNORECASE | re.ASCII)


class Remark(NamedTuple):
    """After so many moves of the game, a seat said this."""

    move: int
    seat: int
    text: str


def spoken(text: object) -> str:
    """One line, with nothing in it that cannot be seen, and cut off at the limit."""
    if not isinstance(text, str):
        raise WrongType(f"what a seat says is text, not {brief(text)}")
    line = " ".join(text.split())[: 10 * LONGEST_REMARK]
    shown = (c for c in line if c in _JOINERS or unicodedata.category(c) not in _UNSEEN)
    return " ".join("".join(shown).split())[:LONGEST_REMARK].rstrip()


def quoted(text: str, is_for_file: bool = True) -> str:
    """As in JSON, so that nothing in the text can end the quotation."""
    plain = plain_text(text)  # as a file is read; curly quotes become straight ones
    return json.dumps(text if is_for_file else plain, ensure_ascii=is_for_file and text != plain)


def renumbered(text: str, shift: int, players: int) -> str:
    """With each "seat 2" counted so many places further round the table."""

    def moved(seats: list[int], words: str) -> str:
        return _ONE_SEAT.sub(lambda _: str((seats.pop(0) + shift) % players), words)

    return with_seats_named(text, players, moved)


def with_seats_named(text: str, players: int, name: Callable[[list[int], str], str]) -> str:
    """`name` is given the seats in a phrase such as "seats 1 and 2", and the phrase to replace."""

    def replace(phrase: re.Match[str]) -> str:
        numbers = _ONE_SEAT.findall(phrase[0].lower())
        seats = [int(n) if n.isdigit() else _NUMBER_WORDS.index(n) for n in numbers]
        names_seats = max(seats) < players and not phrase["amount"]
        return name(seats, phrase[0]) if names_seats else phrase[0]

    return _NAMED_SEATS.sub(replace, text)
