"""Writing what one seat may know of a game.

This would be half of a batch's step if it went byte by byte. So five counts are moved as one word
of 8 bytes. The last three spill into the next columns, which must therefore be written afterwards,
unless ONLY_COUNTS has made zeros of them.

Each intrinsic copies a place's byte into all the columns of its row, and compares it there with
what the column stands for. LLVM makes of this the vector instructions that the processor has.
"""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir

from ..engine.bits import ONLY_COUNTS, sum_of
from ..engine.components import DESERT, NOBODY, PIPS, RESOURCES, SEATS
from ..engine.house import HOUSE_SIZE
from ..engine.rules.awards import points, public_points
from ..engine.rules.terms import partner_of
from ..engine.state import Phase, State, buildings
from ..engine.topology import CORNERS, EDGES, HEXES
from ..jit import intrinsics
from ..jit.compiler import compiled, kernel
from ..jit.intrinsics import Operand, Word, clear_field, load_word, machine_code, store_word
from ..support import Array
from .schema import HOUSE_COLUMN, OBSERVATION, Corner, Hex, Offer, Own, Player, Turn, View

_BYTE, _LANES = ir.IntType(8), 32
_COLUMNS = OBSERVATION["corners"].shape[1]

# A corner's byte is 16 times its kind of harbour, plus 4 times its owner, plus its building's
# level. Masked and then flipped by these, it is less than 4 only in a column that it belongs in,
# and is then that column's value.
_MASKS = [0x0F] * Corner.BUILDING.width + [0xF0] * Corner.HARBOUR.width
_FLIPS = [4 * row for row in range(SEATS)] + [16 * k + 1 for k in range(Corner.HARBOUR.width)]
Byte: TypeAlias = Any  # an np.uint8: as an index, it needs no check for counting from the end

_EMPTY = SEATS  # in place of a seat, in a row past the last player


def _bytes(values: Iterable[int]) -> Any:
    values = list(values)
    return ir.VectorType(_BYTE, len(values))(values)


def _pick(builder: Any, vector: Any, lanes: Iterable[int]) -> Any:
    lanes = list(lanes)
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), len(lanes))(lanes))


@machine_code
def write_corner_rows(
    builder: Any, rows: Operand, harbours: Operand, ones: Word, twos: Word, odd: Word, far: Word
) -> None:
    """The words are corners: of settlements, of cities, of rows 1 and 3, and of rows 2 and 3."""
    half = ir.VectorType(_BYTE, _LANES)
    for first, stop in ((0, _LANES), (CORNERS - _LANES, CORNERS)):
        kinds = builder.load(harbours.at(first), align=1, typ=half)
        codes = builder.shl(kinds, _bytes([4] * _LANES))
        for place, corners in enumerate((ones, twos, odd, far)):
            bits = builder.trunc(builder.lshr(corners, corners.type(first)), ir.IntType(_LANES))
            flags = builder.bitcast(bits, ir.VectorType(ir.IntType(1), _LANES))
            marks = builder.select(flags, _bytes([1 << place] * _LANES), half(None))
            codes = builder.or_(codes, marks)
        for start in range(first * _COLUMNS, stop * _COLUMNS, _LANES):
            if first and start + _LANES <= _LANES * _COLUMNS:
                continue  # the halves overlap
            cells = [divmod(start + lane, _COLUMNS) for lane in range(_LANES)]
            values = _pick(builder, codes, (corner - first for corner, _ in cells))
            values = builder.and_(values, _bytes(_MASKS[column] for _, column in cells))
            values = builder.xor(values, _bytes(_FLIPS[column] for _, column in cells))
            belongs = builder.icmp_unsigned("<", values, _bytes([4] * _LANES))
            builder.store(builder.select(belongs, values, half(None)), rows.at(start), align=1)


@machine_code
def write_edge_rows(builder: Any, rows: Operand, owners: Operand, seats: Word) -> None:
    """`seats` is a word with the seat of each column."""
    eight, flags = ir.VectorType(_BYTE, 8), ir.VectorType(_BYTE, _LANES)
    wanted = _pick(builder, builder.bitcast(seats, eight), (n % SEATS for n in range(_LANES)))
    for first in range(0, EDGES, eight.count):
        some = builder.load(owners.at(first), align=1, typ=eight)
        found = _pick(builder, some, (n // SEATS for n in range(_LANES)))
        owned = builder.icmp_signed("==", found, wanted)
        builder.store(builder.zext(owned, flags), rows.at(SEATS * first), align=1)


def _word(values: Iterable[int]) -> int:
    return sum(value << 8 * place for place, value in enumerate(values))


# By the number of players and the observer: the seat of each row, and the row of each seat.
_SEATS_BY_ROW, _ROWS_BY_SEAT = np.zeros((2, SEATS + 1, SEATS), np.int64)
for _players in range(2, SEATS + 1):
    for _observer in range(_players):
        _seats = [(_observer + row) % _players for row in range(_players)]
        _SEATS_BY_ROW[_players, _observer] = _word(_seats + [_EMPTY] * (SEATS - _players))
        _ROWS_BY_SEAT[_players, _observer] = _word(map(_seats.index, range(_players)))
_TERRAIN_WORDS = np.array([*(1 << 8 * (Hex.RESOURCE + kind) for kind in range(DESERT)), 0])
_NUMBER_WORDS = (np.arange(len(PIPS)) << 8 * Hex.NUMBER) | (PIPS.astype(np.int64) << 8 * Hex.PIPS)


@compiled
def byte_of(word: int, index: int) -> Byte:
    return np.uint8(word >> 8 * index)


@compiled
def write_observation(state: State, observer: int, view: View) -> None:
    intrinsics.never_inline()
    own_seat = np.uint8(observer)
    write_hexes(state, view)
    write_pieces(state, own_seat, view)
    write_players(state, own_seat, view)
    clear_field(view.offer)
    if state.phase == Phase.ANSWER or state.phase == Phase.CHOOSE:
        write_offer(state, own_seat, view)
    write_own(state, own_seat, view)
    write_turn(state, view)
    intrinsics.overwrite(view.options, state.options)


@compiled
def seats_by_row(state: State, observer: Byte) -> int:
    return _SEATS_BY_ROW[np.uint8(state.options.players), observer]


@compiled
def write_hexes(state: State, view: View) -> None:
    for hex_ in range(HEXES):
        terrain, number = np.uint8(state.board.terrain[hex_]), np.uint8(state.board.numbers[hex_])
        store_word(view.hexes[hex_], 0, _TERRAIN_WORDS[terrain] | _NUMBER_WORDS[number])
    view.hexes[np.uint8(state.robber), Hex.ROBBER] = 1


@compiled
def write_pieces(state: State, observer: Byte, view: View) -> None:
    seats = seats_by_row(state, observer)
    settlements = cities = odd = far = 0
    for row in range(SEATS):
        seat = byte_of(seats, row)
        if seat != _EMPTY:
            owned = buildings(state, seat)
            settlements |= state.settlements[seat]
            cities |= state.cities[seat]
            odd |= owned * (row % 2)
            far |= owned * (row // 2)
    write_corner_rows(view.corners, state.board.harbours, settlements, cities, odd, far)
    write_edge_rows(view.edges, state.road_owners, seats)


@compiled
def write_players(state: State, observer: Byte, view: View) -> None:
    seats = seats_by_row(state, observer)
    clear_field(view.players)
    for row in range(SEATS):
        seat = byte_of(seats, row)
        if seat != _EMPTY:
            write_player(state, observer, seat, view, row)
    rows = _ROWS_BY_SEAT[np.uint8(state.options.players), observer]
    for rank in range(1, state.options.players):
        view.players[byte_of(rows, state.order[rank]), Player.SETUP_RANK] = rank
    mark(view, rows, state.active, Player.ACTIVE)
    mark(view, rows, state.actor, Player.ACTOR)
    if state.winner != NOBODY:
        mark(view, rows, partner_of(state, state.winner), Player.WINNER)
        mark(view, rows, state.winner, Player.WINNER)
    mark(view, rows, state.longest_road, Player.LONGEST_ROAD)
    mark(view, rows, state.largest_army, Player.LARGEST_ARMY)


@compiled
def mark(view: View, rows: int, seat: int, column: Player) -> None:
    """NOBODY falls on the word's last byte, and so writes a 0 into the first row."""
    view.players[byte_of(rows, seat & 7), column] = seat != NOBODY


@compiled
def write_player(state: State, observer: Byte, seat: Byte, view: View, index: int) -> None:
    row, hand = view.players[np.uint8(index)], load_word(state.hands[seat])
    row[Player.PRESENT] = 1
    row[Player.PUBLIC_POINTS] = public_points(state, seat)
    row[Player.HAND_SIZE] = sum_of(hand)
    store_word(row, Player.AT_LEAST, hand - load_word(state.slack_below[observer, seat]))
    store_word(row, Player.AT_MOST, hand + load_word(state.slack_above[observer, seat]))
    row[Player.CARDS] = sum_of(load_word(state.cards[seat]))
    store_word(row, Player.PLAYED, load_word(state.played[seat]) & ONLY_COUNTS)
    row[Player.ROAD_LENGTH] = state.road_lengths[seat]
    row[Player.DISCARDS] = state.discards[seat]


@compiled
def write_offer(state: State, observer: Byte, view: View) -> None:
    seats = seats_by_row(state, observer)
    for index in range(state.options.players):
        row, seat = view.offer[np.uint8(index)], byte_of(seats, index)
        stance = np.int64(state.stances[seat])
        store_word(row, Offer.STANCE, 1 << 8 * stance >> 8)  # none falls off the word
        store_word(row, Offer.GIVES, load_word(state.gives[seat]))
        store_word(row, Offer.ASKS, load_word(state.asks[seat]) & ONLY_COUNTS)


@compiled
def write_own(state: State, seat: Byte, view: View) -> None:
    own, is_active, is_actor = view.own, state.active == seat, state.actor == seat
    store_word(own, Own.HAND, load_word(state.hands[seat]))
    store_word(own, Own.CARDS, load_word(state.cards[seat]))
    store_word(own, Own.NEW_CARDS, load_word(state.new_cards) * is_active)
    own[Own.POINTS] = points(state, seat)
    store_word(own, Own.DRAFT_GIVES, load_word(state.draft_gives) * is_actor)
    store_word(own, Own.DRAFT_ASKS, load_word(state.draft_asks) * is_actor)


@compiled
def write_turn(state: State, view: View) -> None:
    turn = view.turn
    clear_field(turn)
    turn[np.uint8(Turn.PHASE + state.phase)] = 1
    turn[Turn.DICE] = state.dice
    turn[Turn.CARD_PLAYED] = state.card_played
    turn[Turn.CARDS_BOUGHT] = sum_of(load_word(state.new_cards))
    turn[Turn.FREE_ROADS] = state.free_roads
    turn[Turn.PLACEMENTS] = state.placements
    turn[Turn.OFFERS_MADE] = state.offers_made
    if state.offers_made:
        for give in range(RESOURCES):
            store_word(turn, Turn.OFFERED + RESOURCES * give, load_word(state.offered[give]))
    turn[HOUSE_COLUMN] = state.has_house
    store_word(turn, Turn.BANK, load_word(state.bank))
    turn[Turn.DECK] = sum_of(load_word(state.deck))


@compiled
def write_house(state: State, row: Array) -> None:
    """What goes beside the observation. It is the same for every seat."""
    for start in range(0, HOUSE_SIZE, 8):
        store_word(row, start, load_word(state.house[start:]))


@kernel
def _write_all(states: Array, games: Array, seats: Array, views: Array) -> None:
    for row in range(len(games)):
        write_observation(states[games[row]], seats[row], views[row])


def observe(states: Array, games: Array, seats: Array) -> Array:
    """A new array with a row for each pair of a game and a seat. Neither is checked."""
    rows = np.empty((len(games), OBSERVATION.itemsize), np.int8)
    _write_all(states, games, seats, np.frombuffer(rows, OBSERVATION))
    return rows
