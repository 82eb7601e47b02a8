"""Argument checks. Compiled code checks no bounds, so everything passes through these first."""

import difflib
import inspect
import math
import re
import reprlib
import secrets
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from ..errors import KatanError, WrongType
from .arrays import Array

MAX_SEED = 2**63 - 1

_NOT_NUMBERS = (bool, np.timedelta64)  # although they are subclasses of integers
_SEED_TEXT = re.compile("[0-9]{1,3}(_[0-9]{3}){1,6}")
_BRIEF = reprlib.Repr()
_BRIEF.maxstring = _BRIEF.maxother = 60


def brief(value: object) -> str:
    """A value's repr, cut short enough for an error message."""
    if isinstance(value, int) and value.bit_length() > 256:
        return "a huge number"
    return _BRIEF.repr(value)


def unknown(what: str, name: object, known: Iterable[str]) -> str:
    known = list(known)
    close = difflib.get_close_matches(name[:60], known, n=1) if isinstance(name, str) else []
    hint = f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(known)}"
    return f"unknown {what} {brief(name)}; {hint}"


def one_of(what: str, name: object, known: Collection[str]) -> str:
    if not isinstance(name, str) or name not in known:
        raise KatanError(unknown(what, name, known))
    return name


def integer(what: str, value: Any, low: int, high: int = MAX_SEED) -> int:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if isinstance(value, _NOT_NUMBERS) or not isinstance(value, int | np.integer):
        raise WrongType(f"{what} must be an integer, not {brief(value)}")
    if not low <= value <= high:
        span = f"at least {low}" if value < low and high == MAX_SEED else f"from {low} to {high}"
        raise KatanError(f"{what} must be {span}, not {brief(int(value))}")
    return int(value)


def number(what: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    is_number = isinstance(value, int | float | np.integer | np.floating)
    if isinstance(value, _NOT_NUMBERS) or not is_number:
        raise WrongType(f"{what} must be a number, not {brief(value)}")
    value = value.item() if isinstance(value, np.generic) else value
    if not (abs(value) < 1e300 and low <= value <= high):
        raise KatanError(f"{what} must be a finite number from {low} to {high}, not {brief(value)}")
    return float(value)


def flag(what: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise WrongType(f"{what} must be true or false, not {brief(value)}")
    return bool(value)


def accepts(function: Any, /, *args: Any, **kwargs: Any) -> bool:
    """Whether such a call binds. The function is not called."""
    try:
        inspect.signature(function).bind(*args, **kwargs)
    except TypeError:
        return False
    except ValueError:  # compiled code need not have a signature, and then names no parameters
        return not kwargs
    return True


def seed_as_text(seed: int) -> str:
    """As in 1_234_567, which `int` reads and a spreadsheet does not round."""
    return f"{seed:05_}"


def seed_from_text(seed: Any) -> Any:
    """The number that `seed_as_text` wrote. Anything else is left for a check to take or refuse."""
    return int(seed) if isinstance(seed, str) and _SEED_TEXT.fullmatch(seed) else seed


def seed_or_random(seed: Any) -> int:
    if seed is None:
        return secrets.randbits(63)
    return integer("seed", seed_from_text(seed), 0, 2**64 - 1) & MAX_SEED


def as_array(what: str, values: Any) -> Array:
    try:
        return np.asarray(values)
    except (ValueError, TypeError, RuntimeError) as error:
        raise WrongType(f"{what} must be an array: {error}") from None


def integers(what: str, values: Any, length: int) -> Array:
    """One integer for each game, as an array that a kernel may read."""
    array = as_array(what, values)
    if array.dtype.kind not in "iu":
        raise WrongType(f"{what} must be integers, not {array.dtype}")
    if array.shape != (length,):
        raise KatanError(f"{what} must have shape ({length},), not {array.shape}")
    return array.astype(np.int64)
