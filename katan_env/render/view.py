"""What a person may be shown of a game: as one seat knows it, or everything."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .. import checks
from ..errors import KatanError

if TYPE_CHECKING:
    from ..game import Game

_PUBLIC = (
    *("hexes", "harbours", "robber", "phase", "active", "turns", "dice", "offer", "free_roads"),
    *("longest_road", "largest_army", "points_to_win", "offers_per_turn", "offers_made"),
)
_PUBLIC_OF_A_PLAYER = ("settlements", "cities", "roads", "knights", "discards")


def view_of(game: "Game", seat: int | None, names: Sequence[str] = ()) -> dict[str, Any]:
    """JSON-ready. Hands and cards that the seat may not see are None; the end shows all points."""
    if seat is not None:
        seat = checks.integer("seat", seat, 0, game.players - 1)
    if isinstance(names, str) or len(names) not in (0, game.players):
        raise KatanError(f"expected a list of {game.players} names, not {checks.brief(names)}")
    position = game.position()
    players = []
    for index, player in enumerate(position["players"]):
        is_open = seat in (None, index)
        shows_points = is_open or game.winner is not None
        players.append(
            {
                **{key: player[key] for key in _PUBLIC_OF_A_PLAYER},
                "name": str(names[index]) if names else f"Seat {index}",
                "points": game.points(index) if shows_points else game.public_points(index),
                "road_length": game.road_length(index),
                "hand_size": sum(player["hand"].values()),
                "card_count": sum(player["cards"].values()),
                "hand": player["hand"] if is_open else None,
                "cards": player["cards"] if is_open else None,
            }
        )
    public = {key: position[key] for key in _PUBLIC}
    return {**public, "players": players, "actor": game.actor, "winner": game.winner}


def listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.items())


def status_of(view: dict[str, Any]) -> str:
    if view["winner"] is not None:
        return f"{view['players'][view['winner']]['name']} has won"
    rolled = f", rolled {view['dice']}" if view["dice"] else ""
    return f"Turn {view['turns'] + 1}{rolled}: {view['phase']}, seat {view['actor']} to move"
