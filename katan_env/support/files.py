"""Reading text as people save it, and writing files whole or not at all."""

import math
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import BinaryIO

import charset_normalizer

from ..errors import KatanError, WrongType
from .checks import brief

MAX_TEXT_BYTES = 4 * 2**20  # holds the record of any game within the default limits

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_IN_USE_ON_WINDOWS = (5, 32)  # ERROR_ACCESS_DENIED and ERROR_SHARING_VIOLATION
_PAUSES = (0.01, 0.03, 0.1, 0.3, 1.0, 2.0)  # seconds
_TYPOGRAPHY = str.maketrans(
    {"\ufeff": None, "\u200b": None, "\xa0": " ", "\u201c": '"', "\u201d": '"', "\x1a": None}
)


def as_path(path: object) -> Path:
    if not isinstance(path, str | PathLike):
        raise WrongType(f"expected a path, not {brief(path)}")
    return Path(path)


def check_size(size: int) -> None:
    if size > MAX_TEXT_BYTES:
        raise KatanError(f"larger than the limit of {MAX_TEXT_BYTES // 2**20} MiB")


def plain_text(text: str) -> str:
    """Text without what editors add: byte-order marks, CRLF and typographic spaces and quotes."""
    return text.translate(_TYPOGRAPHY).replace("\r\n", "\n").replace("\r", "\n")


def read_text_file(path: str | PathLike[str]) -> str:
    try:
        with as_path(path).open("rb") as file:
            data = file.read(MAX_TEXT_BYTES + 1)
    except OSError as error:
        raise KatanError(f"cannot be read: {error.strerror}") from None
    check_size(len(data))
    # By default it judges how much the text looks like prose, and then misreads a short "5 €".
    match = charset_normalizer.from_bytes(
        data,
        cp_isolation=_ENCODINGS,
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        preemptive_behaviour=False,
    ).best()
    if match is None or "\0" in str(match):
        raise KatanError("not a text file; save it as UTF-8")
    return plain_text(str(match))


@contextmanager
def replacing(path: str | PathLike[str]) -> Iterator[BinaryIO]:
    """A file to write, which takes the place of `path` only once the block has ended well."""
    target = as_path(path)
    partial = target.with_name(f".{target.name}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        _replace_when_closed(partial, target)
    except OSError as error:
        if error.errno is None or error.filename not in (None, str(partial)):
            raise  # the block's own trouble, with some other file
        raise OSError(error.errno, error.strerror, str(target)) from None
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: str | PathLike[str], data: bytes) -> None:
    """After a crash or a full disk, the path holds either all of `data` or what it held before."""
    with replacing(path) as file:
        file.write(data)


def _replace_when_closed(source: Path, target: Path) -> None:
    """Windows does not replace an open file. A reader or a virus scanner soon lets go of it."""
    for pause in (*_PAUSES, None):
        try:
            return os.replace(source, target)
        except PermissionError as error:
            if getattr(error, "winerror", None) not in _IN_USE_ON_WINDOWS:
                raise
            if pause is None:
                reason = "it is read-only, or open in another program; close it there"
                raise PermissionError(error.errno, reason) from None
            time.sleep(pause)
