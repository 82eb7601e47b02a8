"""Reading text as people save it, and writing files whole or not at all."""

import codecs
import os
import secrets
from os import PathLike
from pathlib import Path

from ..errors import KatanError, WrongType
from .checks import brief

MAX_TEXT_BYTES = 4 * 2**20  # holds the record of any game within the default limits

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
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    for encoding in ("utf-16",) if is_utf16 else ("utf-8", "cp1252"):
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return plain_text(text)
    raise KatanError("not a text file; save it as UTF-8")


def write_atomically(path: str | PathLike[str], data: bytes) -> None:
    """After a crash or a full disk, the path holds either all of `data` or what it held before."""
    target = as_path(path)
    partial = target.with_name(f".{target.name}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(target)) from None
    finally:
        partial.unlink(missing_ok=True)
