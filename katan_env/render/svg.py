"""A scene as SVG."""

from html import escape

from .shapes import Disc, Line, Polygon, Scene, Shape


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
