"""What the environments share: their options, the games that they start, and their render modes."""

from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np

from ..batch.batch import SETTINGS, GameBatch
from ..engine.action_ids import ACTIONS, FIRST_ID, Kind
from ..engine.components import DECK
from ..engine.start import seed_after
from ..engine.state import STATE_BYTES
from ..game import Game, view_of
from ..observation import deck_in, has_large_deck
from ..options import ENVIRONMENT_OFFERS, deal_games, make_template
from ..position import read_position
from ..render.text import draw_text
from ..support import Array, InvalidPosition, WrongType, checks, require

ILLEGAL_ACTION_POLICIES = ("raise", "replace")

# For a seat that has nothing to decide. An empty mask makes a policy's probabilities NaN.
IDLE_MASK = (np.arange(ACTIONS) == FIRST_ID[Kind.END]).astype(np.int8)
IDLE_MASK.flags.writeable = False
_MODES = ("ansi", "rgb_array", "human")
_FRAMES_PER_SECOND = 10
RENDERING: dict[str, Any] = {"render_modes": list(_MODES), "render_fps": _FRAMES_PER_SECOND}
_DEFAULTS = {"offers_per_turn": ENVIRONMENT_OFFERS}


def reset_options(options: object, *other_keys: str) -> Mapping[str, Any]:
    """The options of a reset, which may hold a position and these other keys."""
    if not isinstance(options, Mapping | None):
        raise WrongType(f"options must be a mapping, not {checks.brief(options)}")
    for key in options or ():
        checks.one_of("reset option", key, ("position", *other_keys))
    return options or {}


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
        return None

    def close(self) -> None:
        if self._window is not None:
            require("pygame", "render").display.quit()
            self._window = None


class Dealer:
    """`options` holds only what the user gave, since a position may overrule a default."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._given = {name: value for name, value in options.items() if name not in SETTINGS}
        self._settings = {name: options[name] for name in SETTINGS if name in options}
        self._template = make_template(_DEFAULTS | self._given)
        self._last_seeds: dict[int, int] = {}
        self.players = int(self._template[0]["options"]["players"])
        self.shows_house = bool(self._template["house"].any())
        """Whether any game so far has had house rules. What is shown once is shown from then on."""
        self.large_deck = bool(has_large_deck(self._template[0]["house"]))
        self.most_cards = np.maximum(DECK, deck_in(self._template[0]["house"]))
        """Of each kind, in any deck so far."""

    def make_batch(self, count: int, threads: int = 1) -> GameBatch:
        """Room for games. Its own restarts are off: they would keep a position's board."""
        settings = {"restart": False, "history": True, "players": self.players, **self._settings}
        return GameBatch(count, seed=0, threads=threads, **settings)

    def deal(
        self, games: Sequence[int], seeds: Sequence[Any], positions: Sequence[object] = ()
    ) -> Array:
        """States for these places, from any positions. A seed of None follows on, as in a batch."""
        last = self._last_seeds
        seeds = [
            seed_after(last[game]) if seed is None and game in last else checks.seed_or_random(seed)
            for game, seed in zip(games, seeds, strict=True)
        ]
        states = deal_games(self._template, seeds)
        for row, position in enumerate(positions):
            if position is None:
                continue
            read = read_position(position, seeds[row], self._given, _DEFAULTS)
            if (found := read[0]["options"]["players"]) != self.players:
                raise InvalidPosition(
                    f"the position has {found} players, and the environment {self.players}"
                )
            if has_large_deck(read[0]["house"]) and not self.large_deck:
                raise InvalidPosition(
                    "the position's deck is too large for this environment's observation space: "
                    "give the environment its card_deck"
                )
            self.most_cards = np.maximum(self.most_cards, read[0]["whole_deck"])
            states.view(STATE_BYTES)[row : row + 1] = np.frombuffer(read, STATE_BYTES)
        last.update(zip(games, seeds, strict=True))
        self.shows_house |= bool(states["house"].any())
        return states
