"""Dense layers for one input at a time.

Most features and most rectified activations are zero, so a layer adds up only the weight rows of
the others, in vector registers. That beats a matrix library here, and needs no batch.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from katan_env.internal.compiler import Operand, Word, compiled, machine_code
from katan_env.support import Array

BLOCK = 32  # layer widths are multiples of this
_SCAN = 16  # inputs tested at once; no layer has fewer
_LANE, _WORD = ir.IntType(32), ir.IntType(64)


@machine_code
def _active_inputs(builder: Any, inputs: Operand, start: Word) -> Word:
    """A bit for each of the next inputs that counts: a feature not 0, or an activation above 0."""
    vector = ir.VectorType(inputs.element_type, _SCAN)
    values = builder.load(inputs.at(start), align=1, typ=vector)
    if isinstance(inputs.kind.dtype, types.Float):
        flags = builder.fcmp_ordered(">", values, vector(None))
    else:
        flags = builder.icmp_signed("!=", values, vector(None))
    return builder.zext(builder.bitcast(flags, ir.IntType(_SCAN)), _WORD)


def _row_adder(lanes: int) -> Any:
    vector, first_lanes = ir.VectorType(ir.FloatType(), lanes), ir.VectorType(_LANE, lanes)(None)

    def add_rows(
        builder: Any,
        weights: Operand,
        inputs: Operand,
        sums: Operand,
        column: Word,
        start: Word,
        active: Word,
    ) -> None:
        """For each bit b of `active`, add input `start + b` times its weights, from `column` on."""
        width, target = builder.extract_value(weights.array.shape, 1), sums.at(column)
        running = cgutils.alloca_once_value(builder, builder.load(target, align=4, typ=vector))
        waiting = cgutils.alloca_once_value(builder, active)
        with cgutils.for_range(builder, builder.ctpop(active)):
            bits = builder.load(waiting)
            builder.store(builder.and_(bits, builder.sub(bits, _WORD(1))), waiting)
            row = builder.add(start, builder.cttz(bits, cgutils.true_bit))
            source = weights.at(builder.add(builder.mul(row, width), column))
            values = builder.load(source, align=4, typ=vector)
            scale = builder.load(inputs.at(row), typ=inputs.element_type)
            scale = inputs.context.cast(builder, scale, inputs.kind.dtype, types.float32)
            one = builder.insert_element(vector(ir.Undefined), scale, _LANE(0))
            every = builder.shuffle_vector(one, one, first_lanes)
            product = builder.fmul(values, every, flags=["contract"])
            builder.store(builder.fadd(builder.load(running), product, flags=["contract"]), running)
        builder.store(builder.load(running), target, align=4)

    add_rows.__name__ = f"add_rows_{lanes}"
    return machine_code(add_rows)


_add_narrow, _add_wide, _add_widest = (_row_adder(blocks * BLOCK) for blocks in (1, 2, 4))


@compiled
def add_layer(weights: Array, inputs: Array, sums: Array) -> None:
    """sums += inputs @ weights, where float inputs are rectified first, and features are not."""
    rows, width = weights.shape
    for start in range(0, rows, 64):
        active = 0
        for part in range(start, min(start + 64, rows), _SCAN):
            scanned = min(part, rows - _SCAN)  # the last scan overlaps, so as not to overrun
            active |= _active_inputs(inputs, scanned) >> (part - scanned) << (part - start)
        column = 0
        while column + 4 * BLOCK <= width:
            _add_widest(weights, inputs, sums, column, start, active)
            column += 4 * BLOCK
        if column + 2 * BLOCK <= width:
            _add_wide(weights, inputs, sums, column, start, active)
            column += 2 * BLOCK
        if column < width:
            _add_narrow(weights, inputs, sums, column, start, active)


@compiled
def assign(target: Array, source: Array, count: int) -> None:
    for index in range(count):
        target[index] = source[index]
