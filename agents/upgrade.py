"""The one step that brings a stored checkpoint or run up to the present version."""

import re
from collections.abc import Mapping
from typing import Any

VERSION = 4  # of checkpoints and runs

# By the first version that no longer used them, the names that networks had.
_RENAMED = {
    3: {"board": "board-1", "katan_agents.networks.board:BoardNetwork": "board-1"},
    4: {"katan_agents.nn.scorer:Scorer": "katan_agents.networks.scorer.module:Scorer"},
}
# What runs of version 1 did, before there was a setting for it.
_IMPLIED = {"network": "scorer-1", "keep_share": 1.0, "subtract_luck": False}
# Until version 4, a run stored these names without the number of the champion that they meant.
_SEARCH = re.compile(r"^((?:no-offers:)*)(builtin:)?search(?=$|\()")
_CHAMPION = re.compile(r"^(no-offers:|search:|builtin:)*champion(?=$|\()")
_FORMER_SCORER = {"features_version": 2, "width": 192, "head_width": 128}  # `Scorer()` until 4


def upgraded(header: Mapping[str, Any]) -> dict[str, Any]:
    """A header as this release would have written it. Its `version` stays the stored one."""
    header, version = dict(header), header["version"]
    # Version 1 did not keep this opponent, so it may have to be told where that file went.
    header["changeable"] = ["evaluation_opponent"] * (version < 2)
    if isinstance(config := header.get("config"), dict):
        header["config"] = (_IMPLIED if version < 2 else {}) | upgraded_settings(config, version)
    if version < 2:  # it knew one network
        opponents = config.get("opponents", ()) if isinstance(config, dict) else ()
        header["network"] = "scorer-1"
        header["rivals"] = {f"opponent/{n}": {"network": "scorer-1"} for n in range(len(opponents))}
    if isinstance(rivals := header.get("rivals"), dict):
        header["rivals"] = {name: _network(each, version) for name, each in rivals.items()}
    return dict(_network(header, version))


def upgraded_settings(settings: Mapping[str, Any], version: int) -> dict[str, Any]:
    """Settings that a run of this version stored, in its header or its config.toml."""
    settings = dict(settings)
    if version < 3 and settings.get("network", "") not in ("", "scorer-1", "scorer-2"):
        settings |= {"width": None, "head_width": None}  # it listed a scorer's, and used none
    for key in settings.keys() & {"init", "evaluation_opponent"} if version < 4 else ():
        name = _SEARCH.sub(r"\1search:\2champion", str(settings[key]))
        settings[key] = _CHAMPION.sub(rf"\g<0>-{min(version, 2)}", name)
    return _renamed(settings, version)


def _network(described: Any, version: int) -> Any:
    if version >= VERSION or not isinstance(described, dict):
        return described
    return {"usual_shape": _FORMER_SCORER, **_renamed(described, version)}


def _renamed(described: dict[str, Any], version: int) -> dict[str, Any]:
    for since, names in _RENAMED.items():
        if version < since and (name := names.get(str(described.get("network")))):
            return described | {"network": name}
    return described
