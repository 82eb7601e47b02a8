"""What a person may be shown of a game: as one seat knows it, or everything."""

from collections.abc import Sequence
from typing import Any

from ..engine.house import HOUSE_RULES
from ..errors import KatanError
from ..position.writing import seat_or_none, write_position
from ..rewards import standings_of
from ..support import checks
from ..support.arrays import Array
from ..text.house_rules import write_dice_left
from .names import short_names

_PUBLIC = (
    *("hexes", "harbours", "robber", "phase", "active", "turns", "dice", "offer", "free_roads"),
    *("longest_road", "largest_army", "points_to_win", "offers_per_turn", "offers_made"),
    *("dice_left", *HOUSE_RULES),
)
_PUBLIC_OF_A_PLAYER = ("settlements", "cities", "roads", "knights", "discards")
_NAME_WIDTH = 15


def make_view(states: Array, seat: int | None, names: Sequence[str]) -> dict[str, Any]:
    """JSON-ready. Hands and cards that the seat may not see are None; the end shows all points."""
    state, position = states[0], write_position(states[0])
    seats, winner = len(position["players"]), seat_or_none(state["winner"])
    standings = standings_of(states, seats)
    if seat is not None:
        seat = checks.integer("seat", seat, 0, seats - 1)
    if isinstance(names, str) or len(names) not in (0, seats):
        raise KatanError(f"expected a list of {seats} names, not {checks.brief(names)}")
    players = []
    for index, player in enumerate(position["players"]):
        is_open = seat in (None, index)
        points = standings.points if is_open or winner is not None else standings.public_points
        players.append(
            {
                **{key: player[key] for key in _PUBLIC_OF_A_PLAYER},
                "name": str(names[index]) if names else f"Seat {index}",
                "points": int(points[0, index]),
                "road_length": int(standings.road_length[0, index]),
                "hand_size": sum(player["hand"].values()),
                "card_count": sum(player["cards"].values()),
                "hand": player["hand"] if is_open else None,
                "cards": player["cards"] if is_open else None,
            }
        )
    public = {key: position[key] for key in _PUBLIC if key in position}
    return {**public, "players": players, "actor": seat_or_none(state["actor"]), "winner": winner}


def listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.items())


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" + "s" * (count != 1)


def names_in(view: dict[str, Any]) -> list[str]:
    return short_names([player["name"] for player in view["players"]], _NAME_WIDTH)


def status_of(view: dict[str, Any]) -> str:
    if view["winner"] is not None:
        return f"{names_in(view)[view['winner']]} has won"
    rolled = f", rolled {view['dice']}" if view["dice"] else ""
    return f"Turn {view['turns'] + 1}{rolled}: {view['phase']}, seat {view['actor']} to move"


def house_lines(view: dict[str, Any]) -> list[str]:
    """The house rules that are on, and what is left in a dice deck."""
    rules = [f"{name.replace('_', ' ')} {view[name]}" for name in HOUSE_RULES if name in view]
    lines = [f"House rules: {', '.join(rules)}"] if rules else []
    if "dice_left" in view:
        lines.append(f"Rolls left: {write_dice_left(view['dice_left'])}")
    return lines
