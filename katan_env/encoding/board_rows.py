"""The rows of corners and edges, which are two thirds of an observation, 32 bytes at a time.

Each intrinsic copies a place's byte into all the columns of its row, and compares it there with
what the column stands for. LLVM makes of this the vector instructions that the processor has.
"""

from collections.abc import Iterable
from typing import Any

from llvmlite import ir

from ..engine.components import SEATS
from ..engine.topology import CORNERS, EDGES
from ..jit.intrinsics import Operand, Word, machine_code
from .schema import OBSERVATION, Corner

_BYTE, _LANES = ir.IntType(8), 32
_COLUMNS = OBSERVATION["corners"].shape[1]

# A corner's byte is 16 times its kind of harbour, plus 4 times its owner, plus its building's
# level. Masked and then flipped by these, it is less than 4 only in a column that it belongs in,
# and is then that column's value.
_MASKS = [0x0F] * Corner.BUILDING.width + [0xF0] * Corner.HARBOUR.width
_FLIPS = [4 * row for row in range(SEATS)] + [16 * k + 1 for k in range(Corner.HARBOUR.width)]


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
    """`ones` are the corners with settlements, and `twos` those with cities.

    `odd` are those owned by the seats in rows 1 and 3, and `far` by those in 2 and 3.
    """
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
