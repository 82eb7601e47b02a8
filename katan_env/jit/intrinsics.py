"""Machine operations that Numba has no name for. They exist in compiled code only.

LLVM cannot do this for us: for all it knows, each byte that we store changes what we load next.
A word is 8 bytes as one integer, with the first byte lowest. Arrays are contiguous, of bytes.
"""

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
_BYTE, _INT32, _WORD = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_CACHE_LINE = 64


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
        count, size = length.literal_value, context.get_abi_sizeof(element)
        data = cgutils.alloca_once(builder, element, size=count)
        data.align = 64
        cgutils.memset(builder, data, cgutils.intp_t(size * count), 0)
        array, stride = context.make_array(array_type)(context, builder), cgutils.intp_t(size)
        populate_array(array, data, [cgutils.intp_t(count)], [stride], stride, meminfo=None)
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


@machine_code
def load_word(builder: Any, source: Operand) -> Word:
    """The 8 bytes at the start of an array. If it is shorter, its record must go on after it."""
    return builder.load(source.at(0), align=1, typ=_WORD)


@machine_code
def word_at(builder: Any, rows: Operand, start: Word) -> Word:
    """As `load_word`, but without a row's stride, which would keep a loop from being vectorised."""
    return builder.load(rows.at(start), align=1, typ=start.type)


@machine_code
def store_word(builder: Any, target: Operand, start: Word, word: Word) -> None:
    """Write 8 bytes, from `target[start]` on."""
    builder.store(word, target.at(start), align=1)


@machine_code
def clear_field(builder: Any, field: Operand) -> None:
    """Zero an array that is a field of a record."""
    size = field.kind.nitems
    block = ir.VectorType(_BYTE, min(32, 1 << size.bit_length() - 1))
    for start in range(0, size, block.count):
        builder.store(block(None), field.at(min(start, size - block.count)), align=1)


@machine_code
def least_bytes(builder: Any, word: Word, other: Word) -> Word:
    """In each byte, the lesser of the two words'."""
    left, right = (builder.bitcast(each, ir.VectorType(_BYTE, 8)) for each in (word, other))
    least = builder.select(builder.icmp_unsigned("<", left, right), left, right)
    return builder.bitcast(least, _WORD)


@machine_code
def negative_bytes(builder: Any, source: Operand, start: Word) -> Word:
    """A bit for each of the 64 bytes from `source[start]` on: whether it is below zero."""
    block = ir.VectorType(_BYTE, 64)
    values = builder.load(source.at(start), align=1, typ=block)
    return builder.bitcast(builder.icmp_signed("<", values, block(None)), _WORD)


@machine_code
def prefetch(builder: Any, memory: Operand, size: Operand) -> None:
    """Have a constant number of bytes of a record or an array fetched, without waiting."""
    kind = ir.FunctionType(ir.VoidType(), [ir.PointerType(), _INT32, _INT32, _INT32])
    fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    for offset in range(0, size.kind.literal_value, _CACHE_LINE):
        address = builder.gep(memory.start, [cgutils.intp_t(offset)], source_etype=_BYTE)
        builder.call(fetch, [address, _INT32(0), _INT32(3), _INT32(1)])  # read, keep, data


@machine_code
def never_inline(builder: Any) -> None:
    """Keep the function that says this apart from its callers."""
    builder.function.attributes.add("noinline")
