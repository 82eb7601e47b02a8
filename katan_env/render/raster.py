"""A scene as pixels, painted by Pillow."""

import functools
import io
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..support.extras import require
from .shapes import Disc, Line, Point, Polygon, Scene, Shape

_ZOOM = 2  # Pillow does not smooth edges, so paint large and shrink
_FONT_SCALE = 0.9  # DejaVu is wider than the Helvetica that the scene is laid out for
_ANCHORS = {"start": "ls", "middle": "ms", "end": "rs"}
_FRAME_MILLISECONDS, _LAST_FRAME_MILLISECONDS = 350, 4000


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
