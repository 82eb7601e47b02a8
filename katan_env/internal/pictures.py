"""The parts of a drawing, for the pages and `katan draw`."""

from ..game import view_of
from ..render.names import short_names
from ..render.raster import to_image
from ..render.scene import (
    BOARD_WIDTH,
    CORNER_PLACES,
    HEIGHT,
    HEX_PLACES,
    draw_board,
    draw_game,
    place_numbers,
    road_ends,
)
from ..render.shapes import Scene
from ..render.svg import to_svg
from ..render.text import draw_text
from ..render.view import listed
