"""The settings of a run. Each field is a flag, a TOML key and a row of docs/training.md."""

# ruff: noqa: RUF009 (`setting` makes a field)

import json
import re
import tomllib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Annotated, Any

import tomlkit

from katan_env.errors import KatanError
from katan_env.support import checks
from katan_env.support.files import read_text_file
from katan_env.text.mappings import read_mapping
from katan_env.text.vocabulary import as_key

from ..ppo.checked_settings import checked, setting, within
from ..ppo.settings import Name, PPOSettings


@dataclass(frozen=True, kw_only=True)
class TrainConfig(PPOSettings):
    """How to train. Each table draws one value from `players`, `rules` and `offers_per_turn`."""

    minutes: Annotated[float, within(1e-6)] = setting(10.0, "How long to train, without start-up.")
    steps: Annotated[int, within(0)] = setting(
        0, "Train for this many decisions instead, which repeats exactly."
    )
    evaluations: Annotated[int, within(0, 10**6)] = setting(
        10, "Ratings spread over the run; the top one is `best`."
    )
    evaluation_games: Annotated[int, within(1, 10**7)] = setting(1000, "Games of a full rating.")
    evaluation_opponent: Name = setting("greedy", "The agent that ratings are against.")
    save_seconds: Annotated[float, within(0, 60)] = setting(30.0, "Time between saves.")

    def to_toml(self) -> str:
        """TOML has no null: such a setting is left out, and such arguments are JSON text."""
        given = {key: value for key, value in asdict(self).items() if value is not None}
        try:
            return tomlkit.dumps(given)
        except tomlkit.exceptions.ConvertError:
            return tomlkit.dumps(given | {"network_args": json.dumps(self.network_args)})


SETTINGS = {each.name: each for each in fields(TrainConfig)}
# What a run of release 1 did, which had no settings for it.
RELEASE_1 = {"network": "scorer-1", "keep_share": 1.0, "subtract_luck": False}


def with_one_length(changes: Mapping[str, Any]) -> dict[str, Any]:
    """New minutes replace any earlier steps, which would otherwise overrule them."""
    return {"steps": 0, **changes} if "minutes" in changes else dict(changes)


def read_settings(path: Path) -> dict[str, Any]:
    """The settings that a TOML file gives, checked. Keys may be in any case, with - or _."""
    try:
        text = read_text_file(path)
        given = {key: _check_line(text, key, value) for key, value in tomllib.loads(text).items()}
        return read_mapping("the configuration", given, SETTINGS)
    except (RecursionError, ValueError) as error:
        raise KatanError(f"{path}: {error}") from None


def _check_line(text: str, key: str, value: Any) -> Any:
    try:
        return checked(SETTINGS[checks.one_of("setting", as_key(key), SETTINGS)], value)
    except KatanError as error:
        match = re.search(rf"^[ \t\"'\[]*{re.escape(key)}[ \t\"']*[=\]]", text, re.MULTILINE)
        line = f"line {text.count(chr(10), 0, match.start()) + 1}: " if match else ""
        raise KatanError(f"{line}{error}") from None
