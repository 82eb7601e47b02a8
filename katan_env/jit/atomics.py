"""Atomic operations on an int64 array, for threads that share work without the GIL."""

from typing import Any

from llvmlite import ir
from numba import types

from .intrinsics import element_pointer, intrinsic


def _read_modify_write(operation: str) -> Any:
    def definition(_: Any, cells: Any, index: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            address = element_pointer(context, builder, cells, args[0], args[1])
            return builder.atomic_rmw(operation, address, args[2], "acq_rel")

        return types.int64(cells, types.int64, types.int64), generate

    definition.__name__ = f"atomic_{operation}"
    return intrinsic(definition)


# Both return what the cell held before.
atomic_add = _read_modify_write("add")
atomic_max = _read_modify_write("max")


@intrinsic
def atomic_load(_: Any, cells: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = element_pointer(context, builder, cells, args[0], args[1])
        return builder.load_atomic(address, "acquire", 8, typ=ir.IntType(64))

    return types.int64(cells, types.int64), generate
