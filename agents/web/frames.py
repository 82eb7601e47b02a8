"""What the pages draw: a view of the game, its board as SVG, and where on it each move lies."""

from collections.abc import Sequence
from typing import Any

from katan_env import Game
from katan_env.errors import KatanError
from katan_env.internal import pictures
from katan_env.internal.games import states_of
from katan_env.internal.pictures import BOARD_WIDTH, CORNER_PLACES, HEX_PLACES, Scene, to_svg
from katan_env.internal.text import CARD_NAMES, ITEM_NAMES, lifted_limit

_TITLE_WIDTH = 60
_SHORE = 124  # from the middle of a hex to beyond its harbour


class StaleRequest(KatanError):
    """The page asked about a game, or a moment of one, that the server no longer has."""


def frame_of(game: Game, seat: int | None, names: Sequence[str]) -> dict[str, Any]:
    view = pictures.view_of(game, seat, names)
    numbers = Scene(BOARD_WIDTH, pictures.HEIGHT, "none", list(pictures.place_numbers(view)))
    drawings = {"board": to_svg(pictures.draw_board(view)), "numbers": to_svg(numbers)}
    state = (states := states_of(game))[0]
    terms = {
        "hand_limit": int(state["options"]["hand_limit"]),
        "prices": dict(zip(ITEM_NAMES, state["costs"].tolist(), strict=True)),
        "whole_deck": dict(zip(CARD_NAMES, state["whole_deck"].tolist(), strict=True)),
        "lifted_limit": lifted_limit(states),
    }
    return {**view, **drawings, **terms, "extent": _extent(view["hexes"])}


def titles_of(names: Sequence[str]) -> list[str]:
    """For the players' panels, which have room for a model's name. Equal names stay equal."""
    kinds = list(dict.fromkeys(names))
    return [pictures.short_names(kinds, _TITLE_WIDTH)[kinds.index(name)] for name in names]


def _extent(hexes: Sequence[str]) -> list[float]:
    """The part of the drawing that the land and its harbours take, as an SVG viewBox."""
    land = [place for place, name in zip(HEX_PLACES, hexes, strict=True) if name != "sea"]
    across, down = zip(*land, strict=True)
    left, top = min(across) - _SHORE, min(down) - _SHORE
    return [left, top, max(across) + _SHORE - left, max(down) + _SHORE - top]


def placed(move: str) -> dict[str, Any]:
    """A move, with the points of the board that it concerns: none, one, or a road's two ends."""
    verb, _, place = move.partition(" ")
    points = []
    if verb in ("settlement", "city"):
        points = [CORNER_PLACES[int(place)]]
    elif verb == "robber":
        points = [HEX_PLACES[int(place)]]
    elif verb == "road":
        points = list(pictures.road_ends(place))
    return {"move": move, "points": points}
