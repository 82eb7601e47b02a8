"""Helpers that know nothing of the game. Those that most modules need are imported from here."""

from ..errors import IllegalMove, InvalidPosition, InvalidRecord, KatanError, WrongType, refused_as
from .arrays import Array, Column
from .files import FilePath, as_path, read_text_file, write_atomically
from .machine import MissingExtra, require
