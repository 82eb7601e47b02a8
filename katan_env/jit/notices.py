"""Telling the user why they have to wait."""

import functools
import sys

NO_FOLDER = "no cache folder is writable, so every start compiles; set NUMBA_CACHE_DIR"


@functools.cache
def say_once(notice: str) -> None:
    print(f"katan_env: {notice}", file=sys.stderr, flush=True)
