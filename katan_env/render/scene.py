"""The drawing: the island, and a panel for each player.

Nothing depends on hue alone. Hexes are named, buildings carry their seat's number, the four player
colours stay apart under every common colour blindness, and the two mid tones differ by a stripe.
"""

import math
import textwrap
from collections.abc import Iterator
from typing import Any

from ..engine.components import PIPS
from ..engine.topology import CORNER_HEXES, CORNER_POINTS, HEX_CORNERS, HEX_POINTS
from ..text.boards import harbours_by_edge, island_in
from ..text.vocabulary import RESOURCE_NAMES
from .shapes import Disc, Line, Point, Polygon, Scene, Shape, Text
from .view import counted, in_words, listed, names_in, status_of

BOARD_WIDTH, HEIGHT, PANEL_WIDTH = 690, 640, 310
_RADIUS = 64
_INK, _PAPER, _SEA, _SAND, _RED = "#1c2430", "#fffdf6", "#cfe6f2", "#efe4c6", "#b3261e"
_SEAT_COLOURS = ("#0072b2", "#d55e00", "#ffffff", "#26262b")
_SEAT_INKS = ("#ffffff", "#ffffff", _INK, "#ffffff")
_STRIPED_SEAT = 1
_HIGHLIGHT = "#fff1a8"
_TERRAIN_COLOURS = {
    "brick": "#e5a285",
    "lumber": "#6fae83",
    "wool": "#c9e59b",
    "grain": "#f5d86b",
    "ore": "#b4b9c9",
    "desert": "#e6d9b8",
    "any": _PAPER,
}
_SETTLEMENT = ((-11, 11), (-11, -4), (0, -15), (11, -4), (11, 11))
_CITY = ((-17, 14), (-17, -9), (-8, -20), (1, -9), (1, -5), (17, -5), (17, 14))


def _place(point: Any) -> Point:
    x, y = point
    across, down = float(x) * _RADIUS * math.sqrt(3) / 2, float(y) * _RADIUS / 2
    return BOARD_WIDTH / 2 + across, HEIGHT / 2 + down


CORNER_PLACES = [_place(point) for point in CORNER_POINTS]
HEX_PLACES = [_place(point) for point in HEX_POINTS]


def _shift(point: Point, dx: float, dy: float) -> Point:
    return point[0] + dx, point[1] + dy


def _between(start: Point, end: Point, share: float) -> Point:
    return _shift(start, share * (end[0] - start[0]), share * (end[1] - start[1]))


def road_ends(name: str) -> tuple[Point, Point]:
    near, far = (CORNER_PLACES[int(corner)] for corner in name.split("-"))
    return _between(near, far, 0.17), _between(near, far, 0.83)


def draw_board(view: dict[str, Any], labels: bool = False) -> Scene:
    shapes = [*_harbours(view), *_hexes(view), *_pieces(view)]
    shapes += place_numbers(view) if labels else ()
    return Scene(BOARD_WIDTH, HEIGHT, _SEA, shapes)


def draw_game(view: dict[str, Any], labels: bool = False) -> Scene:
    shapes = draw_board(view, labels).shapes
    height = HEIGHT + 16 * max(len(view["house_lines"]) - 2, 0)  # two fit below the harbours
    for row, line in enumerate(reversed(view["house_lines"])):
        shapes.append(Text((8, height - 8 - 13 * row), line, 11, _INK, "start"))
    for row, line in enumerate(status_of(view)):
        shapes.append(Text((BOARD_WIDTH, 14 + 17 * row), line, 13, _INK, "start", bold=row > 0))
    for seat, name in enumerate(names_in(view)):
        shapes += _panel(view, seat, name, (BOARD_WIDTH, 44 + 148 * seat))
    return Scene(BOARD_WIDTH + PANEL_WIDTH, height, _SEA, shapes)


def _harbours(view: dict[str, Any]) -> Iterator[Shape]:
    land = island_in(view["hexes"]).hexes
    for edge, kind in harbours_by_edge(view["harbours"]).items():
        near, far = map(int, edge.split("-"))
        inland = max(land.intersection(CORNER_HEXES[near], CORNER_HEXES[far]))
        shore = _between(CORNER_PLACES[near], CORNER_PLACES[far], 0.5)
        centre = _between(HEX_PLACES[inland], shore, 1.68)
        for corner in (near, far):
            yield Line(CORNER_PLACES[corner], centre, "#a08a62", 4)
        yield Disc(centre, 23, _TERRAIN_COLOURS[kind], _INK, 1)
        yield Text(_shift(centre, 0, -7), "3:1" if kind == "any" else "2:1", 14, _INK, bold=True)
        yield Text(_shift(centre, 0, 7), kind, 11, _INK)


def _hexes(view: dict[str, Any]) -> Iterator[Shape]:
    for index, name in enumerate(view["hexes"]):
        terrain, _, number = name.partition(" ")
        if terrain == "sea":
            continue
        centre = HEX_PLACES[index]
        outline = [CORNER_PLACES[corner] for corner in HEX_CORNERS[index]]
        yield Polygon(outline, _TERRAIN_COLOURS[terrain], _SAND, 5)
        yield Text(_shift(centre, 0, -29), terrain, 13, _INK)
        if number:
            pips = int(PIPS[int(number)])
            ink = _RED if pips == 5 else _INK
            yield Disc(_shift(centre, 0, 4), 21, _PAPER, "#8d8672", 1)
            yield Text(centre, number, 21 if pips == 5 else 18, ink, bold=True)
            for pip in range(pips):
                yield Disc(_shift(centre, 5.4 * (pip - (pips - 1) / 2), 15), 1.9, ink, ink, 0)
    if view.get("no_robber"):
        return
    robber = _shift(HEX_PLACES[view["robber"]], -35, 2)
    cloak = [_shift(robber, *step) for step in ((-12, 19), (-5, -6), (5, -6), (12, 19))]
    yield Polygon(cloak, "#5b2a86", _PAPER)
    yield Disc(_shift(robber, 0, -11), 8, "#5b2a86", _PAPER)
    yield Line(_shift(robber, -4, -12), _shift(robber, 4, -12), _PAPER, 2.5)


def _road(seat: int, start: Point, end: Point) -> Iterator[Shape]:
    yield Line(start, end, _INK, 11)
    yield Line(start, end, _SEAT_COLOURS[seat], 8)
    if seat == _STRIPED_SEAT:
        yield Line(_between(start, end, 0.2), _between(start, end, 0.8), "#ffe2c2", 2)


def _building(seat: int, centre: Point, outline: tuple[Point, ...]) -> Iterator[Shape]:
    yield Polygon([_shift(centre, *step) for step in outline], _SEAT_COLOURS[seat], _INK, 2)
    middle = _shift(centre, 0, 4 if outline is _CITY else 2)
    yield Text(middle, str(seat), 13, _SEAT_INKS[seat], bold=True)


def _pieces(view: dict[str, Any]) -> Iterator[Shape]:
    for seat, player in enumerate(view["players"]):
        for name in player["roads"]:
            yield from _road(seat, *road_ends(name))
    for seat, player in enumerate(view["players"]):
        for kind, outline in (("settlements", _SETTLEMENT), ("cities", _CITY)):
            for corner in player[kind]:
                yield from _building(seat, CORNER_PLACES[corner], outline)


def place_numbers(view: dict[str, Any]) -> Iterator[Shape]:
    built = {c for player in view["players"] for c in (*player["settlements"], *player["cities"])}
    island = island_in(view["hexes"])
    for corner in sorted(island.corners):
        place = CORNER_PLACES[corner]
        centre = _shift(place, 14, -15) if corner in built else place
        yield Disc(centre, 9, _PAPER, "#8d8672", 1)
        yield Text(centre, str(corner), 10, _INK)
    for index in sorted(island.hexes):
        yield Text(_shift(HEX_PLACES[index], 0, 36), f"hex {index}", 10, _INK)


def _box(corner: Point, width: float, height: float) -> list[Point]:
    return [_shift(corner, *step) for step in ((0, 0), (width, 0), (width, height), (0, height))]


def _panel(view: dict[str, Any], seat: int, name: str, corner: Point) -> Iterator[Shape]:
    player, width = view["players"][seat], PANEL_WIDTH - 14
    frame = _box(corner, width, 140)
    is_marked = seat == view["actor"] or seat in view["winners"]
    yield Polygon(frame, _PAPER, _INK if is_marked else "#9db4c2", 3 if is_marked else 1)
    yield from _road(seat, _shift(corner, 32, 24), _shift(corner, 58, 24))
    yield from _building(seat, _shift(corner, 22, 21), _SETTLEMENT)
    yield Text(_shift(corner, 72, 21), name, 15, _INK, "start", bold=True)
    points = counted(player["points"], "point")
    yield Text(_shift(corner, width - 10, 21), points, 15, _INK, "end", bold=True)
    road = f"road {player['road_length']}" + " (longest)" * (view["longest_road"] == seat)
    army = f"knights {player['knights']}" + " (largest army)" * (view["largest_army"] == seat)
    yield Text(_shift(corner, 12, 44), f"{road}, {army}", 13, _INK, "start")
    if player["hand"] is None:
        hand = f"resource cards: {player['hand_size']}"
        yield Text(_shift(corner, 12, 70), hand, 13, _INK, "start")
    for column, resource in enumerate(() if player["hand"] is None else RESOURCE_NAMES):
        left, count = _shift(corner, 12 + 55 * column, 54), player["hand"].get(resource, 0)
        card = _box(left, 50, 34)
        yield Polygon(card, _TERRAIN_COLOURS[resource] if count else _PAPER, "#b9b3a0", 1)
        yield Text(_shift(left, 25, 11), str(count), 14, _INK, bold=True)
        yield Text(_shift(left, 25, 26), resource, 11, _INK)
    cards = in_words(listed(player["cards"] or {})) or player["card_count"]
    for row, line in enumerate(textwrap.wrap(f"unplayed cards: {cards}", 46)):
        yield Text(_shift(corner, 12, 98 + 13 * row), line, 12, _INK, "start")
    if stance := player["stance"]:
        yield Polygon(_box(_shift(corner, 5, 119), width - 10, 17), _HIGHLIGHT, _HIGHLIGHT, 1)
        size = min(12, round(540 / len(stance), 1))  # the longest terms fit too
        yield Text(_shift(corner, 12, 127), stance, size, _INK, "start", bold=True)
