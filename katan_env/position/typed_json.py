"""JSON as people type it."""

from typing import Any

import rapidjson

from ..errors import InvalidPosition
from ..support import checks

_TOLERANT = rapidjson.PM_COMMENTS | rapidjson.PM_TRAILING_COMMAS


def parse_json(text: str) -> Any:
    """Allows `#` and `//` comments and last commas. Letter case is free: all comes back lower."""
    data = text.lower().replace("#", "//").replace("\t", " ").encode(errors="replace")
    try:
        return _plain(_Decoder(parse_mode=_TOLERANT)(data))
    except rapidjson.JSONDecodeError as error:
        place, _, reason = str(error).partition(": ")  # Parse error at offset 12: ...
        line = data.count(b"\n", 0, int(place.split()[-1])) + 1
        raise InvalidPosition(f"line {line}: not JSON: {reason}") from None
    except (RecursionError, ValueError) as error:
        raise InvalidPosition(f"not a position: {error}") from None


class _WithoutRepeats(dict[str, Any]):
    def __setitem__(self, key: str, value: Any) -> None:
        if key in self:
            raise ValueError(f"{checks.brief(key)} is given twice")
        super().__setitem__(key, value)


class _Decoder(rapidjson.Decoder):
    def start_object(self) -> dict[str, Any]:
        return _WithoutRepeats()


def _plain(value: Any) -> Any:
    """With ordinary dicts, and 2 for 2.0."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value
