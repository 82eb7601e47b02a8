"""Importing this registers the game with OpenSpiel: `pyspiel.load_game("python_katan")`."""

from ..support.extras import require

pyspiel = require("pyspiel", "openspiel")
from .adapter import GAME_TYPE, KatanGame  # noqa: E402

__all__: list[str] = []

pyspiel.register_game(GAME_TYPE, KatanGame)
