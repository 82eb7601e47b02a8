"""Numba's disk cache as it is documented, with a folder for each of our keys."""

import functools
import pickletools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

from .cache_key import NO_FOLDER, cache_key, say_once

_config: Any = numba.config
_PICKLES = {".nbi": 2, ".nbc": 1}  # in an index, and in a file of code


def cached_kernel(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    """Where the key cannot be kept to, the kernel is not cached at all."""
    make_cached, users_folder = numba.njit(cache=True, **options), _config.CACHE_DIR
    try:
        folder = Path(make_cached(function).stats.cache_path, cache_key(function))
        _config.CACHE_DIR = str(folder)
        dispatcher = make_cached(function)
        if Path(dispatcher.stats.cache_path).is_relative_to(folder):
            _empty_if_damaged(folder)
            return dispatcher
        say_once(f"every start compiles, because Numba does not cache in {folder.parent}")
    except (RuntimeError, OSError):
        say_once(NO_FOLDER)
    finally:
        _config.CACHE_DIR = users_folder
    return numba.njit(**options)(function)


@functools.cache
def _empty_if_damaged(folder: Path) -> None:
    """Numba would raise at every start. All files go, since an index and its code must agree."""
    files = [file for suffix in _PICKLES for file in folder.rglob(f"*{suffix}")]
    if not all(map(_is_whole, files)):
        for file in files:
            file.unlink(missing_ok=True)


def _is_whole(file: Path) -> bool:
    try:
        with file.open("rb") as stream:
            for _ in range(_PICKLES[file.suffix]):
                list(pickletools.genops(stream))
    except (ValueError, OverflowError, MemoryError, OSError):
        return False
    return True
