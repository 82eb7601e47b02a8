"""Libraries that only an extra installs."""

import importlib
from typing import Any


class MissingExtra(ImportError):
    """An optional library is not installed. The message gives the command that installs it."""


def require(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtra(
            f"this needs {error.name}, which comes with the {extra} extra; "
            f'in the project\'s folder, run: pip install ".[{extra}]"'
        ) from None
