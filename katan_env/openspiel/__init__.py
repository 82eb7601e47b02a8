"""Importing this registers the game with OpenSpiel: `pyspiel.load_game("python_katan")`.

Its parameters are the options of `Game` (`offers_per_turn` is 3, or -1 for no limit), `max_turns`,
`max_decisions` and `board_seed`. Without that, four chance nodes draw the bytes of the board's
seed. Each roll, purchase and theft is a chance node too. Winners get 1, the others share the loss,
and a truncated game gives 0.

The observation tensor is the scaled observation, followed by the scaled house if there is one. The
information state is a string of all that a seat has seen, and `resample_from_infostate` draws a
whole history that fits it. `state.katan_game()` is a copy of the `Game`.
"""

from ..support import require

pyspiel = require("pyspiel", "openspiel")
from .adapter import GAME_TYPE, KatanGame  # noqa: E402

__all__: list[str] = []

pyspiel.register_game(GAME_TYPE, KatanGame)
