"""Reading text as people save it, and writing files whole or not at all."""

import errno
import os
import secrets
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from os import PathLike
from pathlib import Path
from typing import BinaryIO, TypeAlias

import webencodings

from ..errors import KatanError, WrongType
from .checks import brief

FilePath: TypeAlias = str | PathLike[str]

MAX_TEXT_BYTES = 4 * 2**20  # holds the moves of any game within the default limits

_IN_USE_ON_WINDOWS = (5, 32)  # ERROR_ACCESS_DENIED and ERROR_SHARING_VIOLATION
_PAUSES = (0.01, 0.03, 0.1, 0.3, 1.0, 2.0)  # seconds
_TYPOGRAPHY = str.maketrans(
    {"\ufeff": None, "\u200b": None, "\xa0": " ", "\u201c": '"', "\u201d": '"', "\x1a": None}
)


def as_path(path: object) -> Path:
    if not isinstance(path, str | PathLike):
        raise WrongType(f"expected a path, not {brief(path)}")
    found = Path(os.path.expanduser(path))
    # `Path` drops the dot of ./~, which must not pass for the home folder from then on.
    return found.absolute() if str(found).startswith("~") else found


def files_in(folder: Path, suffix: str) -> list[Path]:
    """In order, and without hidden ones, such as the ._game.katan that macOS leaves on a disk."""
    shown = (path for path in folder.iterdir() if not path.name.startswith("."))
    return sorted(path for path in shown if path.suffix.lower() == suffix and not path.is_dir())


def check_size(size: int) -> None:
    if size > MAX_TEXT_BYTES:
        raise KatanError(f"larger than the limit of {MAX_TEXT_BYTES // 2**20} MiB")


def plain_text(text: str) -> str:
    """Text without what editors add: byte-order marks, CRLF and typographic spaces and quotes."""
    return text.translate(_TYPOGRAPHY).replace("\r\n", "\n").replace("\r", "\n")


def read_text_file(path: FilePath) -> str:
    try:
        with as_path(path).open("rb") as file:
            data = file.read(MAX_TEXT_BYTES + 1)
    except OSError as error:
        raise KatanError(f"cannot be read: {error.strerror}") from None
    check_size(len(data))
    with suppress(UnicodeDecodeError):
        # It takes UTF-16 if the file begins with its byte-order mark, and otherwise UTF-8.
        text, _ = webencodings.decode(data, "utf-8", errors="strict")
        if "\0" not in text:
            return plain_text(text)
    raise KatanError("not a text file, or in an encoding that we do not read; save it as UTF-8")


def numbered(path: Path) -> Iterator[Path]:
    """The path itself, and then name-2.ext, name-3.ext and so on."""
    yield path
    for number in count(2):
        yield path.with_stem(f"{path.stem}-{number}")


def write_new(wanted: Path, data: bytes) -> Path:
    """Write to the first `numbered` path that nobody has taken, even in another process."""
    for path in numbered(wanted):
        with suppress(FileExistsError):
            file = path.open("xb")
            break
    try:
        with file:  # no fsync: waiting for the disk would take longer than a game does
            file.write(data)
    except BaseException as error:
        path.unlink()
        if isinstance(error, OSError):
            error.filename = str(path)
        raise
    return path


def check_replaceable(path: Path) -> None:
    """A rename would also replace a device or a read-only file, so this has to be asked first."""
    if path.exists() and not path.is_file():
        raise OSError(errno.EINVAL, "cannot write what is not a plain file", str(path))
    if path.exists() and not os.access(path, os.W_OK):
        raise OSError(errno.EACCES, "cannot write a read-only file", str(path))


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """A file to write, which takes the place of `path` only once the block has ended well.

    The old file's permissions are kept. If `path` is a symbolic link, its target is replaced.
    """
    check_replaceable(named := as_path(path))
    target = Path(os.path.realpath(named))
    old = target.stat() if target.exists() else None
    mode = 0o600 if old else 0o666  # whoever opened it now could read it whatever its later mode
    partial = target.with_name(f".{target.name}.{secrets.token_hex(4)}.partial")
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if old:
                _copy_permissions(old, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        _replace_when_closed(partial, target)
    except OSError as error:
        if error.errno is None or error.filename not in (None, str(partial)):
            raise  # the block's own trouble, with some other file
        raise OSError(error.errno, error.strerror, str(named)) from None
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: FilePath, data: bytes) -> None:
    """After a crash or a full disk, the path holds either all of `data` or what it held before."""
    with replacing(path) as file:
        file.write(data)


def _copy_permissions(old: os.stat_result, new: Path) -> None:
    if hasattr(os, "chown"):
        for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
            with suppress(OSError):  # only root may give a file away
                os.chown(new, owner, group)
    mode = stat.S_IMODE(old.st_mode)
    if new.stat().st_gid != old.st_gid:
        mode &= ~stat.S_IRWXG  # these rights were meant for another group
    with suppress(OSError):  # some disks have no modes
        new.chmod(mode)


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
