"""Telling the user why they have to wait."""

import functools
import sys


@functools.cache
def say_once(notice: str) -> None:
    print(f"katan_env: {notice}", file=sys.stderr, flush=True)
