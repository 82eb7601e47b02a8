"""Moving several bytes at once. Like the other intrinsics, these exist in compiled code only.

LLVM cannot do this for us: for all it knows, each byte that we store changes what we load next.
A word is 8 bytes as one integer, with the first byte lowest. Arrays are contiguous, of bytes.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils

from .intrinsics import Operand, Word, machine_code

_BYTE, _INT32, _WORD = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_CACHE_LINE = 64


@machine_code
def load_word(builder: Any, source: Operand) -> Word:
    """The 8 bytes at the start of an array. If it is shorter, its record must go on after it."""
    return builder.load(source.at(0), align=1, typ=_WORD)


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
