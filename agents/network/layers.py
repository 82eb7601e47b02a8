"""Dense layers for one input at a time.

Most features and most rectified activations are zero, so a layer adds up only the weight rows of
the others, in vector registers. That beats a matrix library here, and needs no batch.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from katan_env.engine.compiler import compiled
from katan_env.engine.intrinsics import element_pointer, intrinsic
from katan_env.engine.topology import Array

BLOCK = 32  # layer widths are multiples of this


def _row_adder(lanes: int) -> Any:
    def definition(_: Any, weights: Any, first: Any, rows: Any, scales: Any, count: Any, sums: Any) -> Any:
        """sums[first:first + lanes] += scales[:count] @ weights[rows[:count], first:first + lanes]"""

        def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
            vector = ir.VectorType(ir.FloatType(), lanes)

            def address(argument: int, index: Any) -> Any:
                return element_pointer(context, builder, signature.args[argument], args[argument], index)

            shape = context.make_array(weights)(context, builder, args[0]).shape
            width = builder.extract_value(shape, 1)
            target = builder.bitcast(address(5, args[1]), vector.as_pointer())
            running = cgutils.alloca_once_value(builder, builder.load(target, align=4))
            with cgutils.for_range(builder, args[4]) as loop:
                row = builder.zext(builder.load(address(2, loop.index)), width.type)
                source = address(0, builder.add(builder.mul(row, width), args[1]))
                values = builder.load(builder.bitcast(source, vector.as_pointer()), align=4)
                scale = builder.load(address(3, loop.index))
                one = builder.insert_element(vector(ir.Undefined), scale, cgutils.int32_t(0))
                every = builder.shuffle_vector(one, one, ir.VectorType(cgutils.int32_t, lanes)(None))
                product = builder.fmul(values, every, flags=["contract"])
                builder.store(builder.fadd(builder.load(running), product, flags=["contract"]), running)
            builder.store(builder.load(running), target, align=4)

        return types.void(weights, types.int64, rows, scales, types.int64, sums), generate

    definition.__name__ = f"add_rows_{lanes}"
    return intrinsic(definition)


_add_narrow, _add_wide, _add_widest = _row_adder(BLOCK), _row_adder(2 * BLOCK), _row_adder(4 * BLOCK)


@compiled
def add_product(weights: Array, rows: Array, scales: Array, count: int, sums: Array) -> None:
    first, width = 0, weights.shape[1]
    while first + 4 * BLOCK <= width:
        _add_widest(weights, first, rows, scales, count, sums)
        first += 4 * BLOCK
    if first + 2 * BLOCK <= width:
        _add_wide(weights, first, rows, scales, count, sums)
        first += 2 * BLOCK
    if first < width:
        _add_narrow(weights, first, rows, scales, count, sums)


@compiled
def add_features(weights: Array, features: Array, rows: Array, scales: Array, sums: Array) -> None:
    """sums += features @ weights. `rows` and `scales` are scratch space."""
    count = np.uint64(0)
    for row in range(len(weights)):
        rows[count], scales[count] = row, features[row]
        count += np.uint64(features[row] != 0)
    add_product(weights, rows, scales, np.int64(count), sums)  # type: ignore[arg-type]


@compiled
def add_rectified(weights: Array, inputs: Array, rows: Array, scales: Array, sums: Array) -> None:
    """sums += relu(inputs) @ weights. `rows` and `scales` are scratch space."""
    count = np.uint64(0)
    for row in range(len(weights)):
        rows[count], scales[count] = row, inputs[row]
        count += np.uint64(inputs[row] > 0)
    add_product(weights, rows, scales, np.int64(count), sums)  # type: ignore[arg-type]


@compiled
def assign(target: Array, source: Array, count: int) -> None:
    for index in range(count):
        target[index] = source[index]
