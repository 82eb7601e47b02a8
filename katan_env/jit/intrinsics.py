"""Machine operations that Numba has no name for. They exist in compiled code only."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as numba_intrinsic
from numba.np.arrayobj import populate_array

Word: TypeAlias = Any  # LLVM's value of an int64
intrinsic: Callable[[Any], Any] = numba_intrinsic(prefer_literal=True)


class Operand(NamedTuple):
    """An argument that keeps its Numba type, such as a record, or a contiguous array."""

    context: Any
    builder: Any
    kind: Any
    value: Any

    @property
    def array(self) -> Any:
        return self.context.make_array(self.kind)(self.context, self.builder, self.value)

    @property
    def element_type(self) -> Any:
        return self.context.get_data_type(self.kind.dtype)

    @property
    def start(self) -> Any:
        return self.value if isinstance(self.kind, types.Record) else self.at(0)

    def at(self, index: Word | int) -> Any:
        """An opaque pointer to the `index`th element, whatever the array's shape."""
        index = cgutils.intp_t(index) if isinstance(index, int) else index
        address = self.builder.gep(self.array.data, [index], source_etype=self.element_type)
        # Numba's pointer may be typed. llvmlite would skip a cast, as it takes the two for equal.
        address.type = ir.PointerType()
        return address


def machine_code(generate: Callable[..., Any]) -> Any:
    """An intrinsic that is typed by its annotations. It takes a builder, then words or operands."""
    _, *parameters, result = generate.__annotations__.values()

    @functools.wraps(generate)
    def definition(_: Any, *kinds: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            given = [
                Operand(context, builder, kind, value) if wanted is Operand else value
                for wanted, kind, value in zip(parameters, kinds, values, strict=True)
            ]
            return generate(builder, *given)

        taken = [
            kind if wanted is Operand or isinstance(kind, types.IntEnumMember) else types.int64
            for wanted, kind in zip(parameters, kinds, strict=True)
        ]
        return (types.void if result is None else types.int64)(*taken), emit

    return intrinsic(definition)


@machine_code
def bit_count(builder: Any, bits: Word) -> Word:
    """How many members a bitboard has."""
    return builder.ctpop(bits)


@machine_code
def lowest_bit(builder: Any, bits: Word) -> Word:
    """The lowest member of a bitboard."""
    return builder.cttz(bits, cgutils.false_bit)


@machine_code
def spread_bits(builder: Any, bits: Word, target: Operand, start: Word) -> None:
    """Write 64 bits as 64 bytes of 0 or 1, from `target[start]` on."""
    flags = builder.bitcast(bits, ir.VectorType(ir.IntType(1), 64))
    builder.store(builder.zext(flags, ir.VectorType(ir.IntType(8), 64)), target.at(start), align=1)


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


@machine_code
def clear(builder: Any, record: Operand) -> None:
    """Zero a structured record."""
    cgutils.memset(builder, record.value, cgutils.intp_t(record.kind.size), 0)


@machine_code
def overwrite(builder: Any, target: Operand, source: Operand) -> None:
    """Copy a record, or an array that is a field of one, over another of the same size."""
    size = target.kind.size * getattr(target.kind, "nitems", 1)
    cgutils.raw_memcpy(builder, target.start, source.start, cgutils.intp_t(size), 1)


@machine_code
def atomic_add(builder: Any, cells: Operand, index: Word, value: Word) -> Word:
    """Of an int64 array that threads share. Returns what the cell held, as `atomic_max` does."""
    return builder.atomic_rmw("add", cells.at(index), value, "acq_rel")


@machine_code
def atomic_max(builder: Any, cells: Operand, index: Word, value: Word) -> Word:
    return builder.atomic_rmw("max", cells.at(index), value, "acq_rel")


@machine_code
def atomic_load(builder: Any, cells: Operand, index: Word) -> Word:
    return builder.load_atomic(cells.at(index), "acquire", 8, typ=ir.IntType(64))
