"""The few shapes that the drawing is made of. svg.py and raster.py each know how to paint them."""

from typing import NamedTuple, TypeAlias

Point: TypeAlias = tuple[float, float]


class Polygon(NamedTuple):
    points: list[Point]
    fill: str
    outline: str
    width: float = 1.5


class Disc(NamedTuple):
    centre: Point
    radius: float
    fill: str
    outline: str
    width: float = 1.5


class Line(NamedTuple):
    """With round ends."""

    start: Point
    end: Point
    colour: str
    width: float


class Text(NamedTuple):
    """`at` is the middle of its height, and the start, middle or end of its width."""

    at: Point
    text: str
    size: float
    colour: str
    align: str = "middle"
    bold: bool = False


Shape: TypeAlias = Polygon | Disc | Line | Text


class Scene(NamedTuple):
    width: int
    height: int
    background: str
    shapes: list[Shape]
