"""OpenSpiel's game, state and observer, over a `Playthrough`."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pyspiel

from .. import actions, observation
from ..batch.batch import MAX_DECISIONS, MAX_TURNS
from ..engine.components import NOBODY, SEATS
from ..game import Game, game_from
from ..options import ENVIRONMENT_OFFERS, OPTIONS, make_template
from ..rewards import winners_of
from ..support import Array, KatanError, checks
from ..text.boards import SHUFFLED
from ..text.checked_play import checked_action, legal_mask
from ..text.notation import write_outcome
from .playthrough import BYTE_VALUES, CHANCE, SEED_BYTES, Playthrough, Terms, resampled

_UNSET = -1  # OpenSpiel's parameters cannot be None
_DEFAULTS: dict[str, Any] = {
    **{name: option.default for name, option in OPTIONS.items()},
    "offers_per_turn": ENVIRONMENT_OFFERS,
    "rules": "katan",
    "board": SHUFFLED,
    "max_turns": MAX_TURNS,
    "max_decisions": MAX_DECISIONS,
    "board_seed": _UNSET,
}
_NOT_SEATS = {CHANCE: int(pyspiel.PlayerId.CHANCE), NOBODY: int(pyspiel.PlayerId.TERMINAL)}

GAME_TYPE = pyspiel.GameType(
    short_name="python_katan",
    long_name="Python Katan",
    dynamics=pyspiel.GameType.Dynamics.SEQUENTIAL,
    chance_mode=pyspiel.GameType.ChanceMode.EXPLICIT_STOCHASTIC,
    information=pyspiel.GameType.Information.IMPERFECT_INFORMATION,
    utility=pyspiel.GameType.Utility.ZERO_SUM,
    reward_model=pyspiel.GameType.RewardModel.TERMINAL,
    max_num_players=SEATS,
    min_num_players=2,
    provides_information_state_string=True,
    provides_information_state_tensor=False,
    provides_observation_string=True,
    provides_observation_tensor=True,
    parameter_specification=_DEFAULTS,
)


def _read_terms(params: Mapping[str, Any]) -> Terms:
    options = _DEFAULTS | dict(params)
    seed = checks.integer("board_seed", options.pop("board_seed"), _UNSET)
    turns = checks.integer("max_turns", options.pop("max_turns"), 1, 10**9)
    decisions = checks.integer("max_decisions", options.pop("max_decisions"), 1, 10**9)
    if options["offers_per_turn"] == _UNSET:
        options["offers_per_turn"] = None
    template, board_seed = make_template(options), None if seed == _UNSET else seed
    return Terms(template.tobytes(), options["players"], turns, decisions, board_seed)


class KatanGame(pyspiel.Game):
    def __init__(self, params: Mapping[str, Any] | None = None) -> None:
        self.terms = terms = _read_terms(params or {})
        has_partners = terms.house[observation.House.PARTNERS]
        info = pyspiel.GameInfo(
            num_distinct_actions=actions.SIZE,
            max_chance_outcomes=BYTE_VALUES,
            num_players=terms.players,
            min_utility=-1.0 if has_partners else -1 / (terms.players - 1),
            max_utility=1.0,
            utility_sum=0.0,
            max_game_length=terms.max_decisions,
        )
        super().__init__(GAME_TYPE, info, params or {})

    def new_initial_state(self) -> "KatanState":
        return KatanState(self)

    def max_chance_nodes_in_history(self) -> int:
        return SEED_BYTES + self.terms.max_decisions

    def make_py_observer(self, iig_obs_type: Any = None, params: Any = None) -> "Observer":
        kind = iig_obs_type or pyspiel.IIGObservationType(perfect_recall=False)
        is_one_seat = kind.private_info == pyspiel.PrivateInfoType.SINGLE_PLAYER
        if params or not (kind.public_info and is_one_seat):
            raise KatanError("an observer sees what one seat sees, and takes no parameters")
        return Observer(kind.perfect_recall, bool(self.terms.house.any()))


class KatanState(pyspiel.State):
    def __init__(self, game: KatanGame) -> None:
        super().__init__(game)
        self._play = Playthrough(game.terms)

    def current_player(self) -> int:
        return _NOT_SEATS.get(self._play.mover, self._play.mover)

    def is_terminal(self) -> bool:
        return self._play.mover == NOBODY

    def _legal_actions(self, player: int) -> list[int]:
        return legal_mask(self._play.states).nonzero()[0].tolist()

    def chance_outcomes(self) -> list[tuple[int, float]]:
        return self._play.chances()

    def _apply_action(self, action: int) -> None:
        self._play.advance(checked_action(action))

    def _action_to_string(self, player: int, action: int) -> str:
        play = self._play
        if player == pyspiel.PlayerId.CHANCE:
            if play.pending is None or action not in dict(play.chances()):
                return f"outcome {action}" if play.is_dealt else f"seed byte {action}"
            return self.katan_game().move_name(play.pending) + write_outcome(play.pending, action)
        return self.katan_game().move_name(action) if player == play.mover else actions.name(action)

    def returns(self) -> list[float]:
        play = self._play
        won = winners_of(play.states) if play.is_dealt else ()
        loss = -len(won) / (play.terms.players - len(won))
        return [1.0 if seat in won else loss for seat in range(play.terms.players)]

    def resample_from_infostate(self, player: int, sampler: Callable[[], float]) -> "KatanState":
        """A state with another past, in which this player has seen just the same."""
        seat = checks.integer("player", player, 0, self._play.terms.players - 1)
        state = self.get_game().new_initial_state()
        for action in resampled(self._play, seat, np.random.default_rng(int(sampler() * 2**53))):
            state.apply_action(action)
        return state

    def katan_game(self) -> Game:
        """A copy of the game, hidden cards and all. At a chance node, from before the move."""
        if not self._play.is_dealt:
            raise KatanError("chance has not dealt the board yet")
        return game_from(self._play.states)

    def __str__(self) -> str:
        play = self._play
        if not play.is_dealt:
            return f"seed bytes {list(play.seed_bytes)}"
        drawing = _drawn(play.states.tobytes())
        if play.pending is None:
            return drawing
        return f"{drawing}\n{self.katan_game().move_name(play.pending)} = ?"


@functools.lru_cache(maxsize=2)  # OpenSpiel compares copies of a state by their text
def _drawn(packed_state: bytes) -> str:
    return str(game_from(packed_state))


class Observer:
    """With perfect recall it gives text alone: a whole game fits no tensor of a fixed size."""

    def __init__(self, has_perfect_recall: bool, has_house: bool) -> None:
        self._has_perfect_recall, self._has_house = has_perfect_recall, has_house
        size = observation.SIZE + observation.HOUSE_SIZE * has_house
        self.tensor = np.zeros(0 if has_perfect_recall else size, np.float32)
        parts = np.split(self.tensor, [observation.SIZE])
        self.dict = {} if has_perfect_recall else self._blocks(*parts)

    def _blocks(self, seen: Array, house: Any) -> dict[str, Array]:
        return observation.tensors(seen)._asdict() | ({"house": house} if self._has_house else {})

    def set_from(self, state: KatanState, player: int) -> None:
        if state._play.is_dealt and not self._has_perfect_recall:
            seen = state.katan_game().observe(player)
            self.tensor[: observation.SIZE] = observation.scaled(seen)
            if self._has_house:
                self.dict["house"][:] = seen["house"] / observation.HOUSE_HIGH
        else:
            self.tensor[:] = 0

    def string_from(self, state: KatanState, player: int) -> str:
        if state._play.is_dealt and not self._has_perfect_recall:
            # Searches use this as a key, so it is exact and quick rather than easy to read.
            seen = state.katan_game().observe(player)
            blocks = self._blocks(seen["observation"], seen.get("house"))
            return "\n".join(f"{name} {block.tolist()}" for name, block in blocks.items())
        return "".join(state._play.seen[player])
