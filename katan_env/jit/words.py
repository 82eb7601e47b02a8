"""Moving several bytes at once. Like the other intrinsics, these exist in compiled code only.

LLVM cannot do this for us: for all it knows, each byte that we store changes what we load next.
A word is 8 bytes as one integer, with the first byte lowest. Arrays are contiguous, of bytes.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .intrinsics import element_pointer, intrinsic

_BYTE, _INT32, _WORD = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_CACHE_LINE = 64


@intrinsic
def load_word(_: Any, source: Any) -> Any:
    """The 8 bytes at the start of an array. If it is shorter, its record must go on after it."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(
            element_pointer(context, builder, source, args[0], 0), align=1, typ=_WORD
        )

    return types.int64(source), generate


@intrinsic
def store_word(_: Any, target: Any, start: Any, word: Any) -> Any:
    """Write 8 bytes, from `target[start]` on."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], element_pointer(context, builder, target, args[0], args[1]), align=1)

    index = start if isinstance(start, types.IntEnumMember) else types.int64
    return types.void(target, index, types.int64), generate


@intrinsic
def clear_field(_: Any, field: Any) -> Any:
    """Zero an array that is a field of a record."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        block = ir.VectorType(_BYTE, min(32, 1 << field.nitems.bit_length() - 1))
        for start in range(0, field.nitems, block.count):
            start = min(start, field.nitems - block.count)
            address = element_pointer(context, builder, field, args[0], start)
            builder.store(block(None), address, align=1)

    return types.void(field), generate


@intrinsic
def least_bytes(_: Any, word: Any, other: Any) -> Any:
    """In each byte, the lesser of the two words'."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left, right = (builder.bitcast(each, ir.VectorType(_BYTE, 8)) for each in args)
        return builder.bitcast(
            builder.select(builder.icmp_unsigned("<", left, right), left, right), _WORD
        )

    return types.int64(types.int64, types.int64), generate


@intrinsic
def negative_bytes(_: Any, source: Any, start: Any) -> Any:
    """A bit for each of the 64 bytes from `source[start]` on: whether it is below zero."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        block = ir.VectorType(_BYTE, 64)
        address = element_pointer(context, builder, source, args[0], args[1])
        values = builder.load(address, align=1, typ=block)
        return builder.bitcast(builder.icmp_signed("<", values, block(None)), _WORD)

    return types.int64(source, types.int64), generate


@intrinsic
def prefetch(_: Any, memory: Any, size: Any) -> Any:
    """Have the first bytes of a record or an array fetched into the cache, without waiting."""
    if not isinstance(size, types.IntegerLiteral):
        return None

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [ir.PointerType(), _INT32, _INT32, _INT32])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        if isinstance(memory, types.Record):
            first = args[0]
        else:
            first = element_pointer(context, builder, memory, args[0], 0)
        for offset in range(0, size.literal_value, _CACHE_LINE):
            address = builder.gep(first, [cgutils.intp_t(offset)], source_etype=_BYTE)
            builder.call(fetch, [address, _INT32(0), _INT32(3), _INT32(1)])  # read, keep, data

    return types.void(memory, size), generate


@intrinsic
def never_inline(_: Any) -> Any:
    """Keep the function that says this apart from its callers."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.function.attributes.add("noinline")

    return types.void(), generate
