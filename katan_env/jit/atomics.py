"""Atomic operations on an int64 array, for threads that share work without the GIL."""

from typing import Any

from llvmlite import ir

from .intrinsics import Operand, Word, machine_code


@machine_code
def atomic_add(builder: Any, cells: Operand, index: Word, value: Word) -> Word:
    """Returns what the cell held before, as `atomic_max` does."""
    return builder.atomic_rmw("add", cells.at(index), value, "acq_rel")


@machine_code
def atomic_max(builder: Any, cells: Operand, index: Word, value: Word) -> Word:
    return builder.atomic_rmw("max", cells.at(index), value, "acq_rel")


@machine_code
def atomic_load(builder: Any, cells: Operand, index: Word) -> Word:
    return builder.load_atomic(cells.at(index), "acquire", 8, typ=ir.IntType(64))
