"""Importing code that the user has named. A name that came from a file never gets here."""

import importlib
import sys
from typing import Any

from katan_env.errors import KatanError


def import_named(name: str) -> Any:
    """The module `module`, or the thing `module:thing`."""
    module_name, _, attribute = name.partition(":")
    if "" not in sys.path:  # a console script, unlike `python`, does not look in the current folder
        sys.path.append("")
    try:
        module = importlib.import_module(module_name)
        return getattr(module, attribute) if attribute else module
    except (ImportError, AttributeError) as error:
        raise KatanError(f"cannot load {name}: {error}") from None
