"""A game as text for a terminal."""

from typing import TYPE_CHECKING, Any

from ..engine.topology import CORNER_POINTS, HARBOUR_CORNERS, HEX_POINTS
from ..words import EDGE_NAMES

if TYPE_CHECKING:
    from ..game import Game

_LETTERS = "abcd"
_COLOURS = (34, 31, 33, 32)


def _cell(point: Any) -> tuple[int, int]:
    """A grid point's line and column: slanted edges and upright ones both take one line."""
    x, y = point
    return round((y + 8) * 4 / 3 + (0.67 if (y + 8) % 3 else 0)), 5 * (x + 5) + 2


def draw_text(game: "Game", seat: int | None, colour: bool = False) -> str:
    """The board and the players, as `seat` may know them, or with everything shown."""
    position = game.position()
    lines = [*_draw_board(position, colour), ""]
    harbours = zip(HARBOUR_CORNERS, position["harbours"], strict=True)
    lines.append("harbours: " + ", ".join(f"{a}-{b} {kind}" for (a, b), kind in harbours))
    for index, player in enumerate(position["players"]):
        lines.append(_describe(game, index, player, is_open=seat in (None, index)))
    lines += position["offer"]
    status = f"seat {game.actor} to move" if game.winner is None else f"seat {game.winner} has won"
    return "\n".join([*lines, f"turn {game.turns}, {game.phase}: {status}"])


def _draw_board(position: dict[str, Any], colour: bool) -> list[str]:
    canvas = [[" "] * 56 for _ in range(23)]

    def put(line: int, column: int, text: str, owner: int | None = None) -> None:
        for offset, letter in enumerate(text, -(len(text) // 2)):
            tinted = colour and owner is not None
            canvas[line][column + offset] = (
                f"\x1b[1;{_COLOURS[owner or 0]}m{letter}\x1b[0m" if tinted else letter
            )

    cells = [_cell(point) for point in CORNER_POINTS]
    owners = {road: s for s, player in enumerate(position["players"]) for road in player["roads"]}
    for name in EDGE_NAMES:
        (top, left), (bottom, right) = (cells[int(corner)] for corner in name.split("-"))
        bare = "|" if left == right else "\\" if left < right else "/"
        owner = owners.get(name)
        put((top + bottom) // 2, (left + right) // 2, bare if owner is None else _LETTERS[owner], owner)
    for corner, cell in enumerate(cells):
        put(*cell, str(corner))
    for owner, player in enumerate(position["players"]):
        for corner in player["settlements"]:
            put(*cells[corner], f"({_LETTERS[owner]})", owner)
        for corner in player["cities"]:
            put(*cells[corner], f"[{_LETTERS[owner].upper()}]", owner)
    for index, (x, y) in enumerate(HEX_POINTS):
        line, column = (y + 6) // 3 * 4 + 3, 5 * (x + 5) + 2
        terrain, _, number = position["hexes"][index].partition(" ")
        put(line, column, terrain)
        put(line + 1, column, number + ("*" if index == position["robber"] else ""))
    return ["".join(line).rstrip() for line in canvas]


def _describe(game: "Game", seat: int, player: dict[str, Any], is_open: bool) -> str:
    def listed(counts: dict[str, int]) -> str:
        if not is_open:
            return f"{sum(counts.values())} hidden"
        return ", ".join(f"{count} {name}" for name, count in counts.items()) or "none"

    points = game.points(seat) if is_open else game.public_points(seat)
    road = f"road {game.road_length(seat)}" + (" (longest)" if game.longest_road == seat else "")
    army = f"knights {player['knights']}" + (" (largest)" if game.largest_army == seat else "")
    return (
        f"seat {seat} ({_LETTERS[seat]}): {points} points, {road}, {army}; "
        f"hand: {listed(player['hand'])}; cards: {listed(player['cards'])}"
    )
