"""Positions: a whole game as a JSON-ready mapping. docs/formats.md describes the keys."""

from .reading import load_position, read_position
from .writing import write_position

__all__ = ["load_position", "read_position", "write_position"]
