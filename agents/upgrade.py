"""The one step that brings a stored checkpoint or run up to the present version."""

import re
from collections.abc import Mapping
from typing import Any

VERSION = 3  # of checkpoints and runs

_FIRST_BOARD = ("board", "katan_agents.networks.board:BoardNetwork")


def upgraded(header: Mapping[str, Any]) -> dict[str, Any]:
    """A header as this release would have written it. Its `version` stays the stored one."""
    header, version = dict(header), header["version"]
    # Version 1 did not keep the rating opponent, so it may have to be told where that file went.
    header["changeable"] = ["evaluation_opponent"] * (version < 2)
    if isinstance(config := header.get("config"), dict):
        header["config"] = _implied_settings(version) | upgraded_settings(config, version)
    if version < 2:  # it knew one network
        opponents = config.get("opponents", ()) if isinstance(config, dict) else ()
        header["network"] = "scorer-1"
        header["rivals"] = {f"opponent/{n}": {"network": "scorer-1"} for n in range(len(opponents))}
    if version < 3:
        header = _with_first_board(header)
        if isinstance(rivals := header.get("rivals"), dict):
            header["rivals"] = {name: _with_first_board(each) for name, each in rivals.items()}
    return header


def upgraded_settings(settings: Mapping[str, Any], version: int) -> dict[str, Any]:
    """Settings that a run of this version stored, in its header or its config.toml."""
    settings = dict(settings)
    if version < 3 and settings.get("network", "") not in ("", "scorer-1", "scorer-2"):
        settings |= {"width": None, "head_width": None}  # it listed a scorer's, and used none
    if version < 2 and isinstance(opponent := settings.get("evaluation_opponent"), str):
        opponent = re.sub(r"^((no-offers:)*search)$", r"\1:champion", opponent)
        settings["evaluation_opponent"] = re.sub(r"(^|:)champion$", r"\g<0>-1", opponent)
    return _with_first_board(settings) if version < 3 else settings


def _implied_settings(version: int) -> dict[str, Any]:
    """What runs did before there was a setting for it."""
    if version < 2:
        return {"network": "scorer-1", "keep_share": 1.0, "subtract_luck": False}
    return {}


def _with_first_board(described: Any) -> Any:
    is_first = isinstance(described, dict) and described.get("network") in _FIRST_BOARD
    return described | {"network": "board-1"} if is_first else described
