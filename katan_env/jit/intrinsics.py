"""Machine operations that Numba has no name for. They exist in compiled code only."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as numba_intrinsic
from numba.np.arrayobj import populate_array


def intrinsic(definition: Callable[..., Any]) -> Any:
    return numba_intrinsic(prefer_literal=True)(definition)


def element_pointer(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    """An opaque pointer to the `index`th element of a contiguous array of any shape."""
    index = cgutils.intp_t(index) if isinstance(index, int) else index
    data = context.make_array(kind)(context, builder, array).data
    address = builder.gep(data, [index], source_etype=context.get_data_type(kind.dtype))
    # Numba's pointer may be typed. llvmlite would skip a cast, as it takes the two types for equal.
    address.type = ir.PointerType()
    return address


@intrinsic
def bit_count(_: Any, bits: Any) -> Any:
    """How many members a bitboard has."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.int64), generate


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The lowest member of a bitboard."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.false_bit)

    return types.int64(types.int64), generate


@intrinsic
def spread_bits(_: Any, bits: Any, target: Any, start: Any) -> Any:
    """Write 64 bits as 64 bytes of 0 or 1, from `target[start]` on."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        as_bytes = ir.VectorType(ir.IntType(8), 64)
        flags = builder.bitcast(args[0], ir.VectorType(ir.IntType(1), 64))
        address = element_pointer(context, builder, target, args[1], args[2])
        builder.store(builder.zext(flags, as_bytes), address, align=1)

    return types.void(types.int64, target, types.int64), generate


@intrinsic
def zeros(_: Any, length: Any, dtype: Any) -> Any:
    """A zeroed array of constant length on the caller's stack. Never return it."""
    if not isinstance(length, types.IntegerLiteral):
        return None
    array_type = types.Array(dtype.dtype, 1, "C")

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        element = context.get_data_type(array_type.dtype)
        size = context.get_abi_sizeof(element)
        data = cgutils.alloca_once(builder, element, size=length.literal_value)
        data.align = 64
        cgutils.memset(builder, data, cgutils.intp_t(size * length.literal_value), 0)
        array = context.make_array(array_type)(context, builder)
        populate_array(
            array,
            data=data,
            shape=[cgutils.intp_t(length.literal_value)],
            strides=[cgutils.intp_t(size)],
            itemsize=cgutils.intp_t(size),
            meminfo=None,
        )
        return array._getvalue()

    return array_type(length, dtype), generate


@intrinsic
def clear(_: Any, record: Any) -> Any:
    """Zero a structured record."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        cgutils.memset(builder, args[0], cgutils.intp_t(record.size), 0)

    return types.void(record), generate


@intrinsic
def overwrite(_: Any, target: Any, source: Any) -> Any:
    """Copy one structured record over another of the same type."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        cgutils.raw_memcpy(builder, args[0], args[1], cgutils.intp_t(target.size), 1)

    return types.void(target, target), generate
