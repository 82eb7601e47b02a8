"""What a person may be shown of a game: as one seat knows it, or everything."""

import re
import textwrap
from collections.abc import Sequence
from os.path import commonprefix
from typing import Any

from ..engine.house import HOUSE_RULES
from ..options import TABLES
from ..position.writing import seat_or_none, write_position
from ..rewards import standings_of, winners_of
from ..support import Array, KatanError, checks
from ..text.house_rules import as_text, rules_in_words, write_dice_left

_PUBLIC = (
    *("hexes", "harbours", "robber", "phase", "active", "turns", "dice", "offer", "free_roads"),
    *("longest_road", "largest_army", "points_to_win", "offers_per_turn", "offers_made"),
    *HOUSE_RULES,
)
_PUBLIC_OF_A_PLAYER = ("settlements", "cities", "roads", "knights", "discards")
_NAME_WIDTH = 15
_TASKS = {
    "setup": "place a settlement",
    "setup-road": "place a road",
    "roll": "roll",
    "discard": "discard",
    "robber": "move the robber",
    "steal": "rob someone",
    "main": "build or trade",
    "free-roads": "place a free road",
    "answer": "answer the offer",
    "choose": "choose a partner",
}
_STANCES = {  # in the past tense, which also follows a name such as "You"
    "offer": "offered",
    "counter": "countered with",
    "accept": "accepted",
    "decline": "declined",
}
# What a long name loses first, as in "Orange (llm:MODEL(talk=True))", unless a name needs it.
_SETTINGS, _ASIDE = re.compile(r"(?<=\w)\(\w+=[^()]*\)(?=\)?$)"), re.compile(r" \(.*\)$")


def make_view(states: Array, seat: int | None, names: Sequence[str]) -> dict[str, Any]:
    """JSON-ready. Hands and cards that the seat may not see are None; the end shows all points."""
    state, position = states[0], write_position(states[0])
    seats, winner = len(position["players"]), seat_or_none(state["winner"])
    standings = standings_of(states, seats)
    if seat is not None:
        seat = checks.integer("seat", seat, 0, seats - 1)
    if isinstance(names, str) or len(names) not in (0, seats):
        raise KatanError(f"expected a list of {seats} names, not {checks.brief(names)}")
    players, stances = [], _stances(position)
    for index, player in enumerate(position["players"]):
        is_open = seat in (None, index)
        points = standings.points if is_open or winner is not None else standings.public_points
        shown = {
            "name": str(names[index]) if names else f"Seat {index}",
            "points": int(points[0, index]),
            "road_length": int(standings.road_length[0, index]),
            "hand_size": sum(player["hand"].values()),
            "card_count": sum(player["cards"].values()),
            "hand": player["hand"] if is_open else None,
            "cards": player["cards"] if is_open else None,
            "stance": stances.get(index),
        }
        players.append({key: player[key] for key in _PUBLIC_OF_A_PLAYER} | shown)
    return {
        **{key: position[key] for key in _PUBLIC if key in position},
        "house_rules": rules_in_words(state["house"]),
        "house_lines": _house_lines(position),
        "players": players,
        "actor": seat_or_none(state["actor"]),
        "winner": winner,
        "winners": list(winners_of(states)),
    }


def _stances(position: dict[str, Any]) -> dict[int, str]:
    """What each seat has said of the open offer, in words that follow its name."""
    stances = {}
    for steps, said in enumerate(position["offer"]):
        verb, *terms = said.split()
        seat = (position["active"] + steps) % len(position["players"])
        stances[seat] = " ".join([_STANCES[verb], *terms])
    return stances


def listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.items())


def in_words(cards: str) -> str:
    """Development cards, as people call them."""
    return cards.replace("plenty", "year of plenty").replace("-", " ")


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" + "s" * (count != 1)


def names_in(view: dict[str, Any]) -> list[str]:
    return short_names([player["name"] for player in view["players"]], _NAME_WIDTH)


def status_of(view: dict[str, Any]) -> tuple[str, str]:
    """When it is, and who is to do what."""
    turn = "Set-up" if view["phase"].startswith("setup") else f"Turn {view['turns'] + 1}"
    when, names = turn + (f", rolled {view['dice']}" if view["dice"] else ""), names_in(view)
    if view["winners"]:
        return when, f"{' and '.join(names[seat] for seat in view['winners'])} won"
    return when, f"{names[view['actor']]} to {_TASKS[view['phase']]}"


def _house_lines(position: dict[str, Any]) -> list[str]:
    """The house rules that are on, and what is left in a dice deck."""
    given = {key: position[key] for key in HOUSE_RULES if key in position}
    rules = [key + f" {it}" * (it is not True) for key, it in given.items() if key not in TABLES]
    lines = [f"House rules: {', '.join(rules).replace('_', ' ')}"] if rules else []
    for key in (key for key in TABLES if key in given):
        lines += textwrap.wrap(f"{key.replace('_', ' ').capitalize()}: {as_text(given[key])}", 110)
    if "dice_left" in position:
        lines.append(f"Rolls left: {write_dice_left(position['dice_left'])}")
    return lines


def short_names(names: Sequence[str], width: int) -> list[str]:
    """One line each, at most `width` long, and no two alike."""
    lines = ("".join(filter(str.isprintable, " ".join(name.split()))) for name in names)
    plain = [line.removesuffix(".safetensors") for line in lines]
    for brackets in (_SETTINGS, _ASIDE):
        bare = {name: brackets.sub("", name) if len(name) > width else name for name in plain}
        plain = [bare[name] if [*bare.values()].count(bare[name]) == 1 else name for name in plain]
    short = [_shortened(name, plain, width) for name in plain]
    if len(set(short)) == len(short):
        return short
    numbered = [f"{_shortened(name, plain, width - 2)} {seat}" for seat, name in enumerate(plain)]
    mixed = [name if short.count(name) == 1 else numbered[seat] for seat, name in enumerate(short)]
    return mixed if len(set(mixed)) == len(mixed) else numbered


def _shortened(name: str, names: Sequence[str], width: int) -> str:
    """Keeps the place where the name parts from the long one most like it, or else its end."""
    if len(name) <= width:
        return name
    rivals = [other for other in names if other != name and len(other) > width]
    shared = (commonprefix([name, other]) for other in rivals)  # noqa: RUF071
    parting = max(map(len, shared), default=len(name))
    if parting > len(name) - width + 2:
        return "…" + name[1 - width :]
    if (start := parting - width // 2) <= 0:
        return name[: width - 1] + "…"
    return "…" + name[start : start + width - 2] + "…"
