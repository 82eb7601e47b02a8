"""The few shapes that the drawing is made of, painted as SVG or as pixels."""

import functools
import io
from collections.abc import Iterable
from html import escape
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from ..support import require

Point: TypeAlias = tuple[float, float]
_ZOOM = 2  # Pillow does not smooth edges, so paint large and shrink
_FONT_SCALE = 0.9  # DejaVu is wider than the Helvetica that the scene is laid out for
_ANCHORS = {"start": "ls", "middle": "ms", "end": "rs"}
_FRAME_MILLISECONDS, _LAST_FRAME_MILLISECONDS = 350, 4000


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


def to_svg(scene: Scene) -> str:
    size = f'width="{scene.width}" height="{scene.height}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} '
        f'viewBox="0 0 {scene.width} {scene.height}" '
        'font-family="Helvetica, Arial, sans-serif" stroke-linecap="round" stroke-linejoin="round">'
        f'<rect {size} fill="{scene.background}"/>{"".join(map(_element, scene.shapes))}</svg>'
    )


def _element(shape: Shape) -> str:
    if isinstance(shape, Polygon | Disc):
        paint = f'fill="{shape.fill}" stroke="{shape.outline}" stroke-width="{shape.width}"'
        if isinstance(shape, Disc):
            x, y = shape.centre
            return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{shape.radius}" {paint}/>'
        points = " ".join(f"{x:.1f},{y:.1f}" for x, y in shape.points)
        return f'<polygon points="{points}" {paint}/>'
    if isinstance(shape, Line):
        (x1, y1), (x2, y2) = shape.start, shape.end
        ends = f'x1="{x1:.1f}" y1="{y1:.1f}" x2="{x2:.1f}" y2="{y2:.1f}"'
        return f'<line {ends} stroke="{shape.colour}" stroke-width="{shape.width}"/>'
    x, y = shape.at
    text = escape("".join(letter for letter in shape.text if letter.isprintable()))
    weight = ' font-weight="bold"' * shape.bold
    return (
        f'<text x="{x:.1f}" y="{y + 0.35 * shape.size:.1f}" font-size="{shape.size}" '
        f'fill="{shape.colour}" text-anchor="{shape.align}"{weight}>{text}</text>'
    )


@functools.cache
def _font(size: float, is_bold: bool) -> Any:
    """DejaVu Sans, as Matplotlib ships it: Pillow's own font has hardly more than ASCII."""
    folder = Path(require("matplotlib", "render").get_data_path(), "fonts", "ttf")
    file = folder / ("DejaVuSans-Bold.ttf" if is_bold else "DejaVuSans.ttf")
    return require("PIL.ImageFont", "render").truetype(str(file), size * _ZOOM * _FONT_SCALE)


def to_image(scene: Scene) -> Any:
    size = (scene.width * _ZOOM, scene.height * _ZOOM)
    image = require("PIL.Image", "render").new("RGB", size, scene.background)
    canvas = require("PIL.ImageDraw", "render").Draw(image)
    for shape in scene.shapes:
        _paint(canvas, shape)
    return image.reduce(_ZOOM)


def to_gif(scenes: Iterable[Scene]) -> bytes:
    images = require("PIL.Image", "render")
    frames = [to_image(scene).quantize(128, images.Quantize.FASTOCTREE) for scene in scenes]
    durations = [*[_FRAME_MILLISECONDS] * (len(frames) - 1), _LAST_FRAME_MILLISECONDS]
    output = io.BytesIO()
    timing = durations if frames[1:] else durations[0]
    frames[0].save(output, "GIF", save_all=True, append_images=frames[1:], duration=timing, loop=0)
    return output.getvalue()


def _zoomed(point: Point) -> Point:
    return point[0] * _ZOOM, point[1] * _ZOOM


def _dot(canvas: Any, centre: Point, radius: float, colour: str) -> None:
    (x, y), reach = _zoomed(centre), radius * _ZOOM - 0.5
    canvas.ellipse((x - reach, y - reach, x + reach, y + reach), colour)


def _paint(canvas: Any, shape: Shape) -> None:
    if isinstance(shape, Polygon):
        canvas.polygon([*map(_zoomed, shape.points)], shape.fill)
        for index, point in enumerate(shape.points):
            _paint(canvas, Line(shape.points[index - 1], point, shape.outline, shape.width))
    elif isinstance(shape, Disc):
        _dot(canvas, shape.centre, shape.radius + shape.width / 2, shape.outline)
        _dot(canvas, shape.centre, shape.radius - shape.width / 2, shape.fill)
    elif isinstance(shape, Line):
        ends = [_zoomed(shape.start), _zoomed(shape.end)]
        canvas.line(ends, shape.colour, round(shape.width * _ZOOM))
        for end in (shape.start, shape.end):
            _dot(canvas, end, shape.width / 2, shape.colour)
    else:
        baseline = _zoomed((shape.at[0], shape.at[1] + 0.35 * shape.size))
        text = "".join(letter for letter in shape.text if letter.isprintable())
        font = _font(shape.size, shape.bold)
        canvas.text(baseline, text, shape.colour, font, _ANCHORS[shape.align])
