"""Dense layers for one input at a time.

Most features and most rectified activations are zero, so a layer adds up only the weight rows of
the others, in vector registers. That beats a matrix library here, and needs no batch.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from katan_env.internal.engine import compiled, element_pointer, intrinsic
from katan_env.support.arrays import Array

BLOCK = 32  # layer widths are multiples of this
_SCAN = 16  # inputs tested at once; no layer has fewer
_WORD = ir.IntType(64)


@intrinsic
def _active_inputs(_: Any, inputs: Any, start: Any) -> Any:
    """A bit for each of the next inputs that counts: a feature not 0, or an activation above 0."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.VectorType(context.get_data_type(inputs.dtype), _SCAN)
        address = element_pointer(context, builder, inputs, *args)
        values = builder.load(address, align=1, typ=vector)
        if isinstance(inputs.dtype, types.Float):
            flags = builder.fcmp_ordered(">", values, vector(None))
        else:
            flags = builder.icmp_signed("!=", values, vector(None))
        return builder.zext(builder.bitcast(flags, ir.IntType(_SCAN)), _WORD)

    return types.int64(inputs, types.int64), generate


def _row_adder(lanes: int) -> Any:
    vector = ir.VectorType(ir.FloatType(), lanes)

    def definition(
        _: Any, weights: Any, inputs: Any, sums: Any, column: Any, start: Any, active: Any
    ) -> Any:
        """For each bit b of `active`, add input `start + b` times its weights, from `column` on."""

        def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
            def address(argument: int, index: Any) -> Any:
                return element_pointer(
                    context, builder, signature.args[argument], args[argument], index
                )

            width = builder.extract_value(
                context.make_array(weights)(context, builder, args[0]).shape, 1
            )
            target = address(2, args[3])
            running = cgutils.alloca_once_value(builder, builder.load(target, align=4, typ=vector))
            waiting = cgutils.alloca_once_value(builder, args[5])
            with cgutils.for_range(builder, builder.ctpop(args[5])):
                bits = builder.load(waiting)
                builder.store(builder.and_(bits, builder.sub(bits, _WORD(1))), waiting)
                row = builder.add(args[4], builder.cttz(bits, cgutils.true_bit))
                source = address(0, builder.add(builder.mul(row, width), args[3]))
                values = builder.load(source, align=4, typ=vector)
                scale = builder.load(address(1, row), typ=context.get_data_type(inputs.dtype))
                scale = context.cast(builder, scale, inputs.dtype, types.float32)
                one = builder.insert_element(vector(ir.Undefined), scale, cgutils.int32_t(0))
                every = builder.shuffle_vector(
                    one, one, ir.VectorType(cgutils.int32_t, lanes)(None)
                )
                product = builder.fmul(values, every, flags=["contract"])
                builder.store(
                    builder.fadd(builder.load(running), product, flags=["contract"]), running
                )
            builder.store(builder.load(running), target, align=4)

        return types.void(weights, inputs, sums, *[types.int64] * 3), generate

    definition.__name__ = f"add_rows_{lanes}"
    return intrinsic(definition)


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
