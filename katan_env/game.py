"""The friendly face of the engine: one game, played by text or by action ids."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from .encoding.encode import observe
from .encoding.replay import REFUSED, try_play
from .encoding.sample import sample_first
from .engine.action_ids import ACTIONS, KIND_OF
from .engine.chance import DRAW
from .engine.start import reseed_all
from .engine.state import STATE, Phase, State, copy_states
from .observation import as_seen, checked_rows
from .options import Rules, deal_games, make_template, rules_of
from .position import read_position, write_position
from .position.writing import seat_or_none
from .render.scene import draw_game
from .render.shapes import to_image, to_svg
from .render.text import draw_text
from .render.view import make_view
from .rewards import standings_of, winners_of
from .support import Array, IllegalMove, InvalidPosition, KatanError, checks, refused_as
from .text import checked_play
from .text.briefing import write_briefing
from .text.checked_play import as_event, checked_action
from .text.history import History, Remark
from .text.notation import write_outcome
from .text.transcript import OF_CHANCE, write_event, write_moves
from .text.vocabulary import CARD_NAMES, PHASE_NAMES, RESOURCE_NAMES

_ONLY_GAME = np.zeros(1, np.int64)


class Game:
    """One game of Catan, played by text or by action ids. It never skips a move or truncates.

    A seat is a number from 0. Bad input raises a `KatanError`, and changes nothing.

    Args:
        players: From 2 to 4.
        rules: `"katan"`, `"official"` or a `Rules`.
        seed: Decides the board, the dice and the draws. By default it is a random one.
        **options: `points_to_win` (10), `hand_limit` (7), `offers_per_turn` (None: no limit),
            `board` (`"shuffled"`), any house rule (off) and any switch of `Rules`.
    """

    def __init__(
        self,
        players: int = 4,
        rules: str | Rules = "katan",
        *,
        seed: int | None = None,
        **options: Any,
    ) -> None:
        template = make_template({"players": players, "rules": rules, **options})
        self._states = deal_games(template, [checks.seed_or_random(seed)])
        self._history = History(self._states.tobytes())

    @classmethod
    def _at(cls, states: Array | bytes, history: History | None = None) -> Self:
        game = cls.__new__(cls)
        game._states = copy_states(states)
        game._history = history or History(game._states.tobytes())
        return game

    @classmethod
    def from_position(cls, position: Mapping[str, Any], seed: int | None = None) -> Self:
        """The game at a `position()`, with new chance. Raises `InvalidPosition` with the reason."""
        return cls._at(read_position(position, checks.seed_or_random(seed), {}))

    @classmethod
    def from_observation(cls, observation: Any, seed: int | None = None) -> Self:
        """A game in which seat 0 has this unscaled observation, with sampled hidden cards.

        Action ids keep their meaning. Under house rules, give the whole dict. Raises
        `InvalidPosition` if no game in progress gives the observation.
        """
        (views, houses), states = checked_rows(observation), np.zeros(1, STATE)
        seed = checks.seed_or_random(seed)
        if len(views) != 1:
            raise KatanError(f"expected one observation, not {len(views)}")
        with refused_as(InvalidPosition, "no game gives this observation: ", InvalidPosition):
            if sample_first(views, houses, states, seed) and states[0]["phase"] != Phase.OVER:
                game = cls.from_position(write_position(states[0]), seed)
                if game.observe(0)["observation"].tobytes() == views.tobytes():
                    return game
        raise InvalidPosition("no game in progress gives this observation")

    def copy(self, seed: int | None = None) -> Self:
        """An independent game. It has the same dice and draws to come, or else those of `seed`."""
        game = self._at(self._states, self._history.copy())
        if seed is not None:
            reseed_all(game._states, np.array([checks.seed_or_random(seed)]))
        return game

    __copy__ = copy

    def __reduce__(self) -> tuple[Any, ...]:
        return self._at, (self._states.tobytes(), self._history)

    def play(self, move: str) -> str:
        """Make a move, or raise `IllegalMove`. Returns it with its outcome, as in `roll = 8`."""
        read = checked_play.read_text(self._state, move)
        self._states, event = checked_play.play_move(self._states, read)
        self._history.add(event)
        return write_event(event)

    def step(self, action: int) -> None:
        """Make the move with this action id, or raise `IllegalMove` with the reason."""
        action = checked_action(action)
        if (words := try_play(self._states, action, DRAW)) == REFUSED:
            raise IllegalMove(checked_play.refusal(self._state, action))
        self._history.add(as_event(*words))

    def legal_moves(self) -> list[str]:
        """Every legal move as text, but for offers and counters, which are too many."""
        return checked_play.listed_moves(self._states)

    def move_name(self, action: int) -> str:
        """The text that `play` takes for an action id here. It names rivals by their seats."""
        return checked_play.write_move(self._state, checked_action(action))

    def outcomes(self, move: str | int) -> dict[str, float]:
        """The ways in which a legal move can turn out, as moves to `play`, with their odds."""
        if not isinstance(move, str):
            self.copy().step(move)
            move = self.move_name(move)
        read = checked_play.read_text(self._state, move)
        (_, event), action = checked_play.play_move(self._states, read), read.actions[-1]
        if KIND_OF.item(action) not in OF_CHANCE or read.outcome != DRAW:
            return {write_event(event): 1.0}
        said, ways = self.move_name(action), checked_play.chance_pool(self._state, action)
        return {
            said + write_outcome(action, outcome): count / int(ways.sum())
            for outcome, count in enumerate(ways.tolist())
            if count
        }

    def observe(self, seat: int, events: int = 0) -> dict[str, Array]:
        """What a seat sees: a dict of int8 `observation` (1227,) and `action_mask` (374,).

        Only the actor's mask allows anything. Under house rules there is a `house` (64,), and on
        request the latest `events` (events, 16).
        """
        seat = self._seat(seat)
        is_actor = seat == self.actor
        mask = checked_play.legal_mask(self._states) if is_actor else np.zeros(ACTIONS, np.int8)
        seen = observe(self._states, _ONLY_GAME, np.array([seat]))[0]
        window = {"events": self._history.seen_by(seat, events)} if events else {}
        return as_seen(seen, mask, self._states["house"][0]) | window

    def position(self) -> dict[str, Any]:
        """The whole game, hidden cards included, but not its random stream."""
        return write_position(self._state)

    def start_position(self) -> dict[str, Any]:
        """The position from which `moves` were played."""
        return write_position(self._history.start[0])

    def moves(self) -> list[str]:
        """The moves so far, with their chance outcomes."""
        return write_moves(self._history.told())

    def history(self, seat: int) -> list[str]:
        """`moves` as one seat saw them: without the cards that others bought or stole unseen."""
        self._history.check_whole()
        return write_moves(self._history.seen_by(self._seat(seat), rotates=False))

    def say(self, seat: int, text: str) -> None:
        """Add one line of at most 300 characters to the talk, which has no effect on the game."""
        self._history.say(self._seat(seat), text)

    def talk(self) -> list[Remark]:
        """What was said: for each remark its `seat`, its `text`, and the `move` that followed."""
        return self._history.talk

    def text(self, seat: int) -> str:
        """A seat's observation in words, for a person or a language model to decide from.

        It gives the rules, the board, the seats, the turn, and to the actor its legal moves.
        """
        return "\n\n".join(write_briefing(self._states, self._seat(seat)))

    @property
    def _state(self) -> State:
        return self._states[0]

    def _seat(self, seat: int) -> int:
        return checks.integer("seat", seat, 0, self.players - 1)

    @property
    def players(self) -> int:
        """The number of seats."""
        return int(self._state["options"]["players"])

    @property
    def rules(self) -> Rules:
        """The switches of the game's rulebook."""
        return rules_of(self._state)

    @property
    def phase(self) -> str:
        """What is to be decided, such as `"setup"`, `"roll"` or `"answer"`; or `"over"`."""
        return PHASE_NAMES[self._state["phase"]]

    @property
    def turns(self) -> int:
        """How many turns have ended."""
        return int(self._state["turns"])

    @property
    def active(self) -> int:
        """Whose turn it is."""
        return int(self._state["active"])

    @property
    def actor(self) -> int | None:
        """Who decides now: not the active player during discards and answers, nobody at the end."""
        return seat_or_none(self._state["actor"])

    @property
    def winner(self) -> int | None:
        """The seat that has reached the points, or None. `winners` has its partner too."""
        return seat_or_none(self._state["winner"])

    @property
    def winners(self) -> tuple[int, ...]:
        """The seats that have won, in order: one, or two partners, or none yet."""
        return winners_of(self._states)

    @property
    def longest_road(self) -> int | None:
        """The seat that holds the award, or None."""
        return seat_or_none(self._state["longest_road"])

    @property
    def largest_army(self) -> int | None:
        """The seat that holds the award, or None."""
        return seat_or_none(self._state["largest_army"])

    def hand(self, seat: int) -> dict[str, int]:
        """The seat's resource cards, by name."""
        hand = self._state["hands"][self._seat(seat)]
        return dict(zip(RESOURCE_NAMES, hand.tolist(), strict=True))

    def cards(self, seat: int) -> dict[str, int]:
        """The seat's unplayed development cards, by name."""
        return dict(zip(CARD_NAMES, self._state["cards"][self._seat(seat)].tolist(), strict=True))

    def points(self, seat: int) -> int:
        """The seat's points, hidden ones included."""
        return int(standings_of(self._states, self.players).points[0, self._seat(seat)])

    def public_points(self, seat: int) -> int:
        """The seat's points without its victory point cards."""
        return int(standings_of(self._states, self.players).public_points[0, self._seat(seat)])

    def road_length(self, seat: int) -> int:
        """The length of the seat's longest line of roads."""
        return int(self._state["road_lengths"][self._seat(seat)])

    def svg(
        self, seat: int | None = None, *, labels: bool = False, names: Sequence[str] = ()
    ) -> str:
        """A picture of what one seat knows, or of all. `labels` numbers corners and hexes."""
        return to_svg(draw_game(view_of(self, seat, names), labels))

    def image(
        self, seat: int | None = None, *, labels: bool = False, names: Sequence[str] = ()
    ) -> Array:
        """`svg` as uint8 RGB, (640 or more, 1000, 3). Needs the render extra."""
        return np.array(to_image(draw_game(view_of(self, seat, names), labels)))

    def _repr_svg_(self) -> str:
        return self.svg(labels=True)

    def __str__(self) -> str:
        return draw_text(view_of(self, None))

    def __repr__(self) -> str:
        moment = f"turn {self.turns}, phase {self.phase}, actor {self.actor}"
        return f"<Game of {self.players}, {moment}>"


def states_of(game: Game) -> Array:
    """The game's own one-game state array. Do not change it."""
    return game._states


def game_from(states: Array | bytes, history: History | None = None) -> Game:
    """A game that goes on from a copy of a one-game state array, to which the history has led."""
    return Game._at(states, history)


def history_of(game: Game) -> History:
    """The game's own, which goes on with it."""
    return game._history


def view_of(game: Game, seat: int | None, names: Sequence[str] = ()) -> dict[str, Any]:
    """The plain view that the drawings are made from: what one seat knows, or everything."""
    return make_view(game._states, seat, names)
