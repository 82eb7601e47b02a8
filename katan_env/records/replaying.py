"""Playing a record's moves: all at once, or one by one to learn why one is refused."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from ..errors import KatanError
from ..game import Game, game_from
from ..support.arrays import Array
from ..text.transcript import Replayed, pack_move, replay
from ..text.vocabulary import tidy

_CHANCE_MOVES = ("roll", "buy", "steal")


def play_recorded(game: Game, move: str) -> str:
    verb = tidy(move).partition(" ")[0]
    if verb in _CHANCE_MOVES and "=" not in move:
        raise KatanError(f"a record gives the outcome of {verb} after an =, as in: roll = 8")
    return game.play(move)


def play_all(start: Array, moves: Sequence[str]) -> Replayed:
    packed: list[bytes] = []
    with suppress(KatanError, TypeError):  # such a move is refused in its turn
        packed.extend(map(pack_move, moves))
    replayed = replay(start, packed)
    if (played := len(replayed.told)) < len(moves):
        refuse(game_from(replay(start, packed[:played]).states), moves[played])
    return replayed


def refuse(game: Game, move: str) -> NoReturn:
    """Raise the reason why a replay stopped at this move."""
    play_recorded(game, move)
    raise AssertionError(f"a replay stopped at the legal move {move}")
