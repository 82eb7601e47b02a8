"""A game as text for a terminal."""

from typing import Any

from ..engine.topology import CORNER_POINTS, HEX_POINTS
from ..text.boards import harbours_by_edge, island_in
from ..text.vocabulary import EDGE_NAMES
from .view import counted, listed, status_of

_LETTERS = "abcd"
_COLOURS = (34, 31, 33, 32)


def _cell(point: Any) -> tuple[int, int]:
    """A grid point's line and column: slanted edges and upright ones both take one line."""
    x, y = point
    return round((y + 8) * 4 / 3 + (0.67 if (y + 8) % 3 else 0)), 5 * (x + 5) + 2


def draw_text(view: dict[str, Any], colour: bool = False) -> str:
    harbours, players = harbours_by_edge(view["harbours"]).items(), view["players"]
    bargainers = [(view["active"] + steps) % len(players) for steps in range(len(view["offer"]))]
    lines = [
        _draw_board(view, colour),
        "",
        "harbours: " + (", ".join(f"{edge} {kind}" for edge, kind in harbours) or "none"),
        *view["house_lines"],
        *(_describe(view, seat) for seat in range(len(players))),
        *(f"seat {seat} {players[seat]['stance']}" for seat in bargainers),
        ": ".join(status_of(view)),
    ]
    return "\n".join(lines)


def _draw_board(view: dict[str, Any], colour: bool) -> str:
    canvas = [[" "] * 56 for _ in range(23)]

    def put(cell: tuple[int, int], text: str, owner: int | None = None) -> None:
        line, column = cell
        for offset, letter in enumerate(text, -(len(text) // 2)):
            if colour and owner is not None:
                letter = f"\x1b[1;{_COLOURS[owner]}m{letter}\x1b[0m"
            canvas[line][column + offset] = letter

    island = island_in(view["hexes"])
    cells = [_cell(point) for point in CORNER_POINTS]
    owners = {road: s for s, player in enumerate(view["players"]) for road in player["roads"]}
    for name in (EDGE_NAMES[edge] for edge in island.edges):
        (top, left), (bottom, right) = (cells[int(corner)] for corner in name.split("-"))
        bare = "|" if left == right else "\\" if left < right else "/"
        middle, owner = ((top + bottom) // 2, (left + right) // 2), owners.get(name)
        put(middle, bare if owner is None else _LETTERS[owner], owner)
    for corner in island.corners:
        put(cells[corner], str(corner))
    for owner, player in enumerate(view["players"]):
        for corner in player["settlements"]:
            put(cells[corner], f"({_LETTERS[owner]})", owner)
        for corner in player["cities"]:
            put(cells[corner], f"[{_LETTERS[owner].upper()}]", owner)
    for index in island.hexes:
        x, y = HEX_POINTS[index]
        line, column = (y + 6) // 3 * 4 + 3, 5 * (x + 5) + 2
        terrain, _, number = view["hexes"][index].partition(" ")
        put((line, column), terrain)
        has_robber = index == view["robber"] and "no_robber" not in view
        put((line + 1, column), number + "*" * has_robber)
    return "\n".join("".join(line).rstrip() for line in canvas).strip("\n")


def _describe(view: dict[str, Any], seat: int) -> str:
    player = view["players"][seat]
    hand, cards = (
        f"{player[size]} hidden" if player[kind] is None else listed(player[kind]) or "none"
        for kind, size in (("hand", "hand_size"), ("cards", "card_count"))
    )
    road = f"road {player['road_length']}" + " (longest)" * (view["longest_road"] == seat)
    army = f"knights {player['knights']}" + " (largest)" * (view["largest_army"] == seat)
    return (
        f"seat {seat} ({_LETTERS[seat]}): {counted(player['points'], 'point')}, {road}, {army}; "
        f"hand: {hand}; unplayed cards: {cards}"
    )
