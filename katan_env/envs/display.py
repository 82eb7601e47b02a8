"""The environments' render modes."""

from typing import Any

import gymnasium
import numpy as np

from ..game import Game, view_of
from ..render.text import draw_text
from ..support import checks
from ..support.extras import require

_MODES = ("ansi", "rgb_array", "human")
_FRAMES_PER_SECOND = 10
RENDERING: dict[str, Any] = {"render_modes": list(_MODES), "render_fps": _FRAMES_PER_SECOND}


class Display:
    def __init__(self, mode: str | None) -> None:
        self._mode = mode if mode is None else checks.one_of("render_mode", mode, _MODES)
        self._window: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return {"_mode": self._mode, "_window": None}

    def show(self, game: Game, seat: int | None) -> Any:
        if self._mode is None:
            gymnasium.logger.warn("render() shows nothing without a render_mode")
            return None
        if self._mode == "ansi":
            return draw_text(view_of(game, seat), colour=True)
        image = game.image(seat)
        if self._mode == "rgb_array":
            return image
        self._update_window(image)
        return None

    def _update_window(self, image: Any) -> None:
        pygame = require("pygame", "render")
        surface = pygame.surfarray.make_surface(np.swapaxes(image, 0, 1))
        if self._window is None:
            pygame.display.init()
            pygame.display.set_caption("katan")
            self._window = pygame.display.set_mode(surface.get_size())
            self._clock = pygame.time.Clock()
        self._window.blit(surface, (0, 0))
        pygame.event.pump()
        pygame.display.flip()
        self._clock.tick(_FRAMES_PER_SECOND)

    def close(self) -> None:
        if self._window is not None:
            require("pygame", "render").display.quit()
            self._window = None
