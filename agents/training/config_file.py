"""Settings as TOML. A value that was a default is marked, so that it stays one when it is read."""

import json
import re
import tomllib
from collections.abc import Collection
from dataclasses import asdict
from pathlib import Path
from typing import Any

import tomlkit

from katan_env.internal.text import as_key, read_mapping
from katan_env.support import KatanError, checks, read_text_file
from katan_env.support.files import plain_text

from .config import SETTINGS, TrainConfig, checked

# With its value, so that an edit of the line counts even if the comment stays.
_MARKED = re.compile(r"^[ \t]*(\w+)[ \t]*=[ \t]*(.+?)[ \t]*# default: \2[ \t\r]*$", re.MULTILINE)
_BACKSLASH = (
    "in double quotes a backslash begins an escape: write a path in single quotes, or with /"
)


def as_toml(config: TrainConfig, defaults: Collection[str]) -> str:
    """TOML lacks None: settings leave it out, and arguments that hold it become JSON."""
    given = {key: value for key, value in asdict(config).items() if value is not None}
    for key in ("network_args", "algorithm_args"):
        try:
            tomlkit.dumps(given[key])
        except tomlkit.exceptions.ConvertError:
            given[key] = json.dumps(given[key])
    for key in given.keys() & defaults:
        if given[key] != {}:  # arguments are those of the network that it started from
            value = json.dumps(given[key]) if isinstance(given[key], dict) else given[key]
            given[key] = (item := tomlkit.item(value)).comment(f"default: {item.as_string()}")
    toml = tomlkit.dumps(given)
    # Reading tidies typographic quotes and spaces, so those inside values are escaped.
    return "".join(each if plain_text(each) == each else f"\\u{ord(each):04x}" for each in toml)


def read_settings(path: Path) -> dict[str, Any]:
    """The settings that a TOML file gives, checked. Keys may be in any case, with - or _."""
    try:
        toml = _MARKED.sub("", read_text_file(path))
        given = {key: _check_line(toml, key, value) for key, value in tomllib.loads(toml).items()}
        return read_mapping("the configuration", given, SETTINGS)
    except (RecursionError, ValueError) as error:
        is_escape = isinstance(error, tomllib.TOMLDecodeError) and re.search(r"\\|hex", str(error))
        raise KatanError(f"{path}: {error}" + f"; {_BACKSLASH}" * bool(is_escape)) from None


def _check_line(toml: str, key: str, value: Any) -> Any:
    try:
        for each in value if isinstance(value, list) else [value]:
            if isinstance(each, str) and re.search("[\b\t\n\f\r]", each) and "{" not in each:
                raise KatanError(f"{key} reads as {checks.brief(each)}, since {_BACKSLASH}")
        return checked(checks.one_of("setting", as_key(key), SETTINGS), value)
    except KatanError as error:
        match = re.search(rf"^[ \t\"'\[]*{re.escape(key)}[ \t\"']*[=\]]", toml, re.MULTILINE)
        line = f"line {toml.count(chr(10), 0, match.start()) + 1}: " if match else ""
        raise KatanError(f"{line}{error}") from None
