"""Numba's disk cache, under file names that hold our key. A damaged file is made again.

This builds on Numba's private classes, so `attach` raises if they no longer do what we need.
"""

import pickle
import zlib
from collections.abc import Callable
from typing import Any

from numba.core import caching, serialize

from .cache_key import NO_FOLDER, cache_key, say_once


class _Files(caching.CompileResultCacheImpl):
    def __init__(self, function: Callable[..., Any]) -> None:
        self._key = cache_key(function)
        super().__init__(function)

    def get_filename_base(self, fullname: str, abiflags: str) -> str:
        return str(super().get_filename_base(f"{fullname}-{self._key}", abiflags))

    def reduce(self, compiled: Any) -> tuple[int, bytes]:
        data = serialize.dumps(super().reduce(compiled))
        return zlib.crc32(data), data

    def rebuild(self, target_context: Any, payload: tuple[int, bytes]) -> Any:
        checksum, data = payload
        if zlib.crc32(data) != checksum:  # damaged machine code would crash, or play on wrongly
            raise ValueError("the checksum is wrong")
        return super().rebuild(target_context, pickle.loads(data))


class _Cache(caching.FunctionCache):
    _impl_class = _Files

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            loaded = super().load_overload(sig, target_context)
        except Exception:  # a damaged pickle can raise anything
            return self._forget_all()
        # Two processes that save different signatures at once can pick the same data file.
        return loaded if loaded and loaded.signature.args == tuple(sig) else None

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except OSError as error:
            _say_not_cached(error)

    def _forget_all(self) -> None:
        """Saving reads the index, so a damaged one must go first."""
        try:
            self.flush()
        except OSError as error:
            self.disable()
            _say_not_cached(error)


def _say_not_cached(error: OSError) -> None:
    say_once(f"compiled code could not be cached: {error.strerror}")


def attach(dispatcher: Any, function: Callable[..., Any]) -> None:
    try:
        cache = _Cache(function)
    except RuntimeError:
        return say_once(NO_FOLDER)
    if cache_key(function) not in cache._cache_file._index_path:
        raise AttributeError("it no longer lets us name the cache's files")
    if not isinstance(dispatcher._cache, caching.NullCache):
        raise AttributeError("a dispatcher holds its cache in another way")
    dispatcher._cache = cache
