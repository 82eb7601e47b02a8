"""The parts of a drawing, for the pages and `katan draw`."""

from ..game import view_of
from ..render.scene import *
from ..render.shapes import Scene, to_image, to_svg
from ..render.text import draw_text
from ..render.view import listed, short_names
