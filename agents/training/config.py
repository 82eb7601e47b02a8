"""The settings of a run. Each field is a flag, a TOML key and a row of docs/training.md."""

import json
import re
import tomllib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import tomlkit

from katan_env.errors import KatanError
from katan_env.internal.text import as_key, read_mapping
from katan_env.support import checks
from katan_env.support.files import plain_text, read_text_file

from .checked_settings import checked, real, setting, text, whole
from .settings import PPOSettings


@dataclass(frozen=True, kw_only=True)
class TrainConfig(PPOSettings):
    """How to train. Each table draws one of the values that an option of the game is given."""

    minutes: float = setting(10.0, real(1e-6), "How long to train, without start-up.")
    steps: int = setting(
        0, whole(0), "Train for this many decisions instead, which repeats exactly."
    )
    evaluations: int = setting(
        10, whole(0, 10**6), "Ratings spread over the run; the top one is `best`."
    )
    evaluation_games: int = setting(1000, whole(1, 10**7), "Games of a full rating.")
    evaluation_opponent: str = setting("greedy", text, "The agent that ratings are against.")
    save_seconds: float = setting(30.0, real(0, 60), "Time between saves.")

    def to_toml(self) -> str:
        """tomlkit refuses None, which TOML lacks: settings leave it out, and arguments use JSON."""
        given = {key: value for key, value in asdict(self).items() if value is not None}
        try:
            toml = tomlkit.dumps(given)
        except tomlkit.exceptions.ConvertError:
            toml = tomlkit.dumps(given | {"network_args": json.dumps(self.network_args)})
        # Reading tidies typographic quotes and spaces, so those inside values are escaped.
        return "".join(each if plain_text(each) == each else f"\\u{ord(each):04x}" for each in toml)


SETTINGS = {each.name: each for each in fields(TrainConfig)}


def with_one_length(changes: Mapping[str, Any]) -> dict[str, Any]:
    """New minutes replace any earlier steps, which would otherwise overrule them."""
    return {"steps": 0, **changes} if "minutes" in changes else dict(changes)


def read_settings(path: Path) -> dict[str, Any]:
    """The settings that a TOML file gives, checked. Keys may be in any case, with - or _."""
    try:
        toml = read_text_file(path)
        given = {key: _check_line(toml, key, value) for key, value in tomllib.loads(toml).items()}
        return read_mapping("the configuration", given, SETTINGS)
    except (RecursionError, ValueError) as error:
        raise KatanError(f"{path}: {error}") from None


def _check_line(toml: str, key: str, value: Any) -> Any:
    try:
        return checked(SETTINGS[checks.one_of("setting", as_key(key), SETTINGS)], value)
    except KatanError as error:
        match = re.search(rf"^[ \t\"'\[]*{re.escape(key)}[ \t\"']*[=\]]", toml, re.MULTILINE)
        line = f"line {toml.count(chr(10), 0, match.start()) + 1}: " if match else ""
        raise KatanError(f"{line}{error}") from None
