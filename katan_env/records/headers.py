"""The lines above a record's moves: the options, the board and the names."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from ..engine.components import PIPS, SEATS
from ..engine.topology import HEXES
from ..game import Game
from ..options import OPTIONS, SWITCHES, option_from_text, read_rules
from ..position.reading import parse_json
from ..position.writing import POSITION_VERSION, USUAL_VERSION
from ..support import KatanError
from ..support.checks import brief, one_of
from ..support.files import plain_text
from ..text.boards import BOARD_KEYS, island_in, read_harbours, read_hexes
from ..text.house_rules import as_text
from ..text.vocabulary import as_key, read_number, tidy

SIGNATURE = "katan-record"
RECORD_VERSION = POSITION_VERSION  # the newest; the two formats grow together
HEADERS = ("rules", *OPTIONS, *BOARD_KEYS, "order", "position", "names")
_NEVER_EMPTY = ("version", "robber", "phase", "active", "longest_road", "largest_army", "dice_left")
_WHOLE_DICE_DECK = PIPS[2:].tolist()
_NAME = re.compile(r'\s*+(?:("(?:[^"\\]|\\.)*+")\s*+|(?!")([^,#]*+))(?:(,)|#.*|$)')


def write_headers(
    position: Mapping[str, Any], names: Sequence[object], version: int = USUAL_VERSION
) -> list[str]:
    """The signature and the headers. `version` is the one that the lines below them need."""
    texts = list(map(str, names))
    needs_quotes = not all(map(_can_stand_bare, texts))
    lines = [f"{SIGNATURE} {max(version, position['version'])}"]
    whole = [] if _is_unplayed(position) else [f"position: {json.dumps(position)}"]
    lines += whole or _write_start(position)
    if texts:
        lines.append(f"names: {', '.join(map(_quoted, texts) if needs_quotes else texts)}")
    return lines


def _can_stand_bare(name: str) -> bool:
    return name.isprintable() and name == _bare(plain_text(name)) and not name.startswith('"')


def _bare(name: str) -> str:
    return " ".join(re.sub("[,#]", " ", name).split()) or "?"


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=not name.isprintable() or name != plain_text(name))


def _is_unplayed(position: Mapping[str, Any]) -> bool:
    """Whether the headers alone give this position."""
    return (
        position["phase"] == "setup"
        and position["hexes"].index("desert") == position["robber"]
        and position.get("dice_left", _WHOLE_DICE_DECK) == _WHOLE_DICE_DECK
        and (position["longest_road"], position["largest_army"]) == (None, None)
        and not any(any(player.values()) for player in position["players"])
        and not any(position[key] for key in position.keys() - {*HEADERS, *_NEVER_EMPTY})
    )


def _write_start(position: Mapping[str, Any]) -> list[str]:
    headers = {key: position[key] for key in HEADERS if key in position}
    headers["players"] = len(headers["players"])
    if isinstance(rules := headers["rules"], dict):
        headers["rules"] = [name.replace("_", "-") for name, on in rules.items() if on] or "none"
    if isinstance(harbours := headers["harbours"], dict):
        headers["harbours"] = [f"{edge} {kind}" for edge, kind in harbours.items()] or "none"
    return [f"{key.replace('_', '-')}: {as_text(value)}" for key, value in headers.items()]


def read_header(key: str, line: str, version: int) -> Any:
    """The value of a header, from all that follows its colon."""
    if key == "names" and version >= 2:
        return _read_quoted_names(line)
    text = line.partition("#")[0].strip()
    items = [item.strip() for item in re.split("[,;]", text) if item.strip()]
    if key == "names":
        return tuple(map(_bare, text.split(",")))
    if key == "position":
        return Game.from_position(parse_json(text), seed=0).position()
    if key == "hexes":
        return items
    if key == "harbours":
        return {} if tidy(text) == "none" else _place_harbours(items)
    if key == "custom":
        return one_of("value of custom", tidy(text), ("true", "false")) == "true"
    if key == "order":
        order = [read_number("a seat", seat, 0, SEATS - 1) for seat in " ".join(items).split()]
        if len(order) < 2 or sorted(order) != list(range(len(order))):
            raise KatanError("order must name each seat once")
        return order
    if key == "rules":
        switches = {as_key(item) for item in items} - {"none"}
        if items and switches <= set(SWITCHES):
            return {switch: switch in switches for switch in SWITCHES}
        return read_rules(text)
    return option_from_text(key, text)


def check_header(key: str, headers: Mapping[str, Any]) -> None:
    """What can be judged only once all the headers are read, since they come in any order."""
    is_custom = headers.get("custom", False)
    if key == "hexes":
        read_hexes(headers[key], is_custom)
    elif key == "harbours":
        read_harbours(headers[key], island_in(headers.get("hexes", ["desert"] * HEXES)), is_custom)


def _read_quoted_names(line: str) -> tuple[str, ...]:
    names: list[str] = []
    start = 0
    while match := _NAME.match(line, start):
        quoted, bare, comma = match.groups()
        try:
            names.append(json.loads(quoted, strict=False) if quoted else _bare(bare))
        except ValueError:
            break
        if not comma:
            return tuple(names)
        start = match.end()
    raise KatanError(
        f'a quoted name is written as in JSON, such as "ppo #1", not {brief(line[start:].strip())}'
    )


def _place_harbours(items: list[str]) -> list[str] | dict[str, str]:
    """Kinds alone stand on the standard places; `7-11 ore` names its edge."""
    matches = [re.fullmatch(r"(\d+[- ]\d+)[ :=]+(.+)", tidy(item)) for item in items]
    if not any(matches):
        return items
    placed: dict[str, str] = {}
    for item, match in zip(items, matches, strict=True):
        if match is None:
            raise KatanError(f"every harbour needs its edge, as in 7-11 ore, not {brief(item)}")
        if match[1] in placed:
            raise KatanError(f"edge {match[1]} has two harbours")
        placed[match[1]] = match[2]
    return placed
