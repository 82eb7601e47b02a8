"""Calling a kernel again and again with the same arguments."""

from collections.abc import Callable
from functools import partial
from typing import Any

from .plain import IS_PLAIN


def call_and_bind(kernel: Any, *arguments: Any) -> Callable[[], Any]:
    """Call a kernel, and return a way to repeat the call that skips finding the arguments' types.

    That search takes longer than a move. The arrays must keep their type and shape.
    """
    kernel(*arguments)
    versions = [] if IS_PLAIN else list(kernel.overloads.values())
    return partial(versions[0].entry_point if len(versions) == 1 else kernel, *arguments)
