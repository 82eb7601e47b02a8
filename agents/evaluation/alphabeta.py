"""The outside opponent: fastcatan's own depth-2 AlphaBeta, which sees every card.

Our engine referees. Each position is mirrored into fastcatan's snapshot, its `ab_decide` chooses,
and the choice is translated back. docs/strength.md#the-alphabeta-baseline says how it plays.
"""

from contextlib import suppress
from importlib import import_module
from typing import Any

import numpy as np

from katan_env import Game, GameBatch
from katan_env.internal import engine
from katan_env.internal.engine import CORNERS, KIND_OF, SEATS, Card, Kind, Phase, State
from katan_env.internal.games import Seated, arrays_of, standings_of
from katan_env.internal.text import refusal
from katan_env.support import Array, KatanError, MissingExtra

VERSION = "1.0.2"
_DEPTH, _PRUNE, _CHANCE_MODE = 2, False, 1  # mode 1 treats steals and cards as Catanatron does
_PLAYER_TRADE_IDS = range(268, 286)
_THEIR_ACTIONS = 286

# Its corners run along each zigzag row. Its edges run along a row, then over the uprights below.
_x, _y = engine.CORNER_POINTS.T
_OUR_CORNERS = np.lexsort((_x, (_y + 8) // 3))
_OUR_EDGES = np.lexsort((_x[engine.EDGE_CORNERS].sum(axis=1), _y[engine.EDGE_CORNERS].sum(axis=1)))
_THEIR_CORNERS, _THEIR_EDGES = np.argsort(_OUR_CORNERS), np.argsort(_OUR_EDGES)

_BY_SEAT, _BY_SEAT_AND_KIND = ("u1", SEATS), ("u1", (SEATS, 5))
_GAME = np.dtype(
    [
        ("corners", "u1", 54),
        ("edges", "u1", 72),
        *((name, "u1") for name in ("robber", "dice")),
        ("turns", "u2"),
        *((name, "u1") for name in ("compositions", "phase", "flag", "starter")),
        *((name, *_BY_SEAT_AND_KIND) for name in ("hands", "cards", "new_cards")),
        *((name, *_BY_SEAT) for name in ("points", "harbours", "knights", "road_lengths")),
        *((name, *_BY_SEAT) for name in ("settlements_left", "cities_left", "roads_left")),
        *((name, "u1") for name in ("longest_road", "largest_army", "card_played")),
        *((name, "u1") for name in ("active", "discarder", "free_roads")),
        *((name, *_BY_SEAT) for name in ("hand_size", "card_count", "public_points", "discards")),
        *((name, "u1", 5) for name in ("bank", "deck", "gives", "asks")),
        *((name, "u1") for name in ("answers", "proposer")),
        ("random", "u4", 4),
        ("mask", "u8", 5),
        ("road_starts", "u8", SEATS),
    ],
    align=True,
)
_BOARD = np.dtype([("terrain", "u1", 19), ("numbers", "u1", 19), ("harbours", "u1", 9)])
_SNAPSHOT = np.dtype({"names": ["game", "board"], "formats": [_GAME, _BOARD], "offsets": [0, 384]})
_FLAGS = np.zeros(len(Phase), np.uint8)
_FLAGS[[Phase.DISCARD, Phase.ROBBER, Phase.STEAL, Phase.FREE_ROADS]] = 1, 2, 3, 6
_FIRST_OF_THEIRS = {
    Kind.SETTLEMENT: 0,
    Kind.CITY: 54,
    Kind.ROAD: 108,
    Kind.ROLL: 180,
    Kind.END: 181,
    Kind.DISCARD: 182,
    Kind.ROBBER: 187,
    Kind.STEAL: 206,
    Kind.BANK: 210,
    Kind.BUY: 235,
    Kind.KNIGHT: 236,
    Kind.ROAD_BUILDING: 237,
    Kind.PLENTY: 238,
    Kind.MONOPOLY: 263,
}


def _their_ids(action: int, actor: int) -> list[int]:
    kind, argument = Kind(KIND_OF[action]), engine.ARGUMENT_OF[action]
    offsets = [argument]
    if kind in (Kind.SETTLEMENT, Kind.CITY):
        offsets = [_THEIR_CORNERS[argument]]
    elif kind == Kind.ROAD:
        offsets = [_THEIR_EDGES[argument]]
    elif kind == Kind.STEAL:
        offsets = [(actor + argument + 1) % SEATS]
    elif kind == Kind.BANK:
        offsets = [engine.SWAPS[argument] @ (5, 1)]
    elif kind == Kind.PLENTY:
        pair = np.repeat(np.arange(5), engine.PLENTY_CARDS[argument])
        offsets = [pair @ (5, 1), pair @ (1, 5)] if len(pair) == 2 else []
    return [_FIRST_OF_THEIRS[kind] + offset for offset in offsets if kind in _FIRST_OF_THEIRS]


def translation() -> Array:
    """By the actor's seat and its action id: ours, or -1."""
    ours = np.full((SEATS, _THEIR_ACTIONS), -1)
    for actor in range(SEATS):
        for action in range(engine.FIRST_ID[Kind.OFFER]):
            ours[actor, _their_ids(action, actor)] = action
    return ours


def import_fastcatan() -> Any:
    with suppress(ImportError):
        if (fastcatan := import_module("fastcatan")).__version__ == VERSION:
            return fastcatan
    raise MissingExtra(
        f"alphabeta needs Python 3.12 or later, and fastcatan {VERSION}. On x86-64 Linux or an Arm "
        'Mac, in the project\'s folder, run: pip install ".[alphabeta]"; elsewhere, with a C++ '
        f"compiler: pip install fastcatan=={VERSION}"
    )


class CannotPlay(KatanError):
    """The outside opponent does not know these rules."""


def check_game(game: Game) -> None:
    position = game.position() | {"players": game.players}
    for name, needed in (("players", 4), ("points_to_win", 10), ("hand_limit", 7)):
        if position[name] != needed:
            raise CannotPlay(f"alphabeta plays only with {name} {needed}, not {position[name]}")
    for name in position.keys() & engine.HOUSE_RULES.keys():
        raise CannotPlay(f"alphabeta knows no house rules, so it cannot play with {name}")
    if "custom" in position:
        raise CannotPlay("alphabeta plays only on boards with the tiles of the box")
    if not isinstance(position["harbours"], list):
        raise CannotPlay("alphabeta plays only on boards whose harbours are in the usual places")


def _unpack(bitboards: Array) -> Array:
    """By game, seat and fastcatan's corner: 0 or 1."""
    return np.asarray(bitboards[:, :, None] >> _OUR_CORNERS & 1)


def mirror(states: Array) -> Array:
    """Our states as fastcatan's snapshots."""
    snapshots, standings = np.zeros(len(states), _SNAPSHOT), standings_of(states, SEATS)
    game, board = snapshots["game"], snapshots["board"]
    for name in ("terrain", "numbers"):
        board[name] = states["board"][name]
    board["harbours"] = states["board"]["harbours"][:, engine.HARBOUR_CORNERS[:, 0]]
    for name in (
        *("robber", "dice", "hands", "road_lengths", "longest_road", "largest_army"),
        *("card_played", "active", "free_roads", "discards", "bank", "deck"),
    ):
        game[name] = states[name]  # our -1 for nobody becomes its 255
    levels = _unpack(states["settlements"]) + 2 * _unpack(states["cities"])
    is_built = levels > 0
    game["corners"] = levels.sum(axis=1) + 4 * is_built.argmax(axis=1)
    game["edges"] = states["road_owners"][:, _OUR_EDGES]
    is_rivals = is_built.any(axis=1, keepdims=True) & ~is_built
    starts = (is_built | _unpack(states["road_corners"])) & ~is_rivals
    game["road_starts"] = (starts << np.arange(CORNERS)).sum(axis=2)
    harbour_bits = 1 << states["board"]["harbours"][:, None, _OUR_CORNERS].astype(np.int64) + 1 >> 1
    game["harbours"] = np.bitwise_or.reduce(harbour_bits * is_built, axis=2)
    game["turns"] = states["turns"].clip(0, 1900)  # it ends games at turn 2,000
    game["phase"] = states["placements"] // SEATS
    game["flag"] = _FLAGS[states["phase"]]
    game["starter"], game["discarder"] = states["order"][:, 0], states["actor"]
    new_cards = states["new_cards"].copy()
    new_cards[:, Card.VICTORY_POINT] = 0
    game["new_cards"][np.arange(len(states)), states["active"]] = new_cards
    game["cards"] = states["cards"] - game["new_cards"]
    game["points"], game["public_points"] = standings.points, standings.public_points
    game["knights"], game["hand_size"] = standings.knights, standings.hand_size
    game["card_count"] = standings.development_cards
    game["settlements_left"] = engine.SETTLEMENT_SUPPLY - standings.settlements
    game["cities_left"] = engine.CITY_SUPPLY - standings.cities
    game["roads_left"] = engine.ROAD_SUPPLY - standings.roads
    game["proposer"], game["random"] = 255, 1
    return snapshots


class AlphaBeta(Seated):
    """The one player that is shown the games themselves."""

    def __init__(self, batch: GameBatch) -> None:
        self._arrays, self._engine = arrays_of(batch), import_fastcatan().Env()
        self._ours = translation()
        self._banned = np.zeros(5 * 64, bool)
        self._banned[_PLAYER_TRADE_IDS] = True
        self.replaced: list[str] = []

    def choose(self, games: Array, actions: Array) -> None:
        states, masks = self._arrays.states[games], self._arrays.masks[games]
        actions[games] = list(map(self.choose_one, states, masks, mirror(states)))

    def choose_one(self, state: State, mask: Array, snapshot: Any) -> int:
        if state["phase"] == Phase.ANSWER:
            return int(engine.FIRST_ID[Kind.DECLINE])
        self._engine.load_snapshot(snapshot.tobytes())
        self._engine.recompute_mask()
        seat = int(state["actor"])
        action = self._ask(seat, self._banned)
        if action >= 0 and mask[action]:
            return action
        reason = refusal(state, action) if action >= 0 else "it found no move"
        self.replaced.append(f"game {state['seed']}, turn {state['turns']}: {reason}")
        # In its place goes its own favourite among the moves that our rules allow.
        banned, ours = self._banned.copy(), self._ours[seat]
        banned[:_THEIR_ACTIONS] |= (ours < 0) | (mask[ours] == 0)
        action = self._ask(seat, banned)
        return action if action >= 0 and mask[action] else int(mask.argmax())

    def _ask(self, seat: int, banned: Array) -> int:
        words = np.packbits(banned, bitorder="little").view(np.uint64)
        theirs = self._engine.ab_decide(seat, _DEPTH, _PRUNE, words, _CHANCE_MODE)
        return int(self._ours[seat, theirs]) if theirs < _THEIR_ACTIONS else -1
