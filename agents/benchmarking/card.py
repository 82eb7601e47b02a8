"""A folder for `hf upload`: a checkpoint, its model card and its result, without local paths."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from katan_env.support import KatanError, checks, write_atomically

from ..evaluation.running import check_writable
from ..evaluation.studies import OF_THE_MACHINE, named_study
from ..networks.architecture import ATTRIBUTES, BUILT_IN, SCORERS
from ..networks.checkpoint import Checkpoint, as_trained, read_checkpoint, write_tensors
from ..players.hub import HUB, MODEL_FILE, REPOSITORY
from ..players.names import NAMES, AgentName, is_path
from ..registry import path_of, unambiguous
from .playing import benchmark
from .result import BenchmarkResult

_KEPT = (  # of a header: what loading needs, and what tells of the training
    *("network", "network_args", "features_version", "usual_shape", "answers"),
    *("steps", "games", "seconds", "package_version"),
)
_STATED = ("network", "network_args", "steps", "package_version")  # on the card too
_MAY_BE_FILES = ("init", "teacher", "opponents", "evaluation_opponent", "positions")
_LOCAL = "(local)"
_TEMPLATE = Path(__file__).with_name("card_template.md")
_OWN_CODE = "\nIts network's code is not in the checkpoint: you need the module `{}` too.\n"


def write_card(
    run: str, out: Path, repo: str, result: BenchmarkResult | None, **settings: Any
) -> None:
    """Without a `result`, the benchmark is played with these settings."""
    if not REPOSITORY.fullmatch(repo):
        raise KatanError(f"a repository is named OWNER/REPO, not {checks.brief(repo)}")
    if named_study(run):
        raise KatanError(f"{run} is a study, and a card is for one of its runs")
    _refuse_if_used(out)
    path = path_of(unambiguous(run))
    as_trained(*(checkpoint := read_checkpoint(path)), run)  # what is published must load
    header = _public_header(checkpoint)
    check_writable(next(each for each in out.absolute().parents if each.exists()))
    result = result or benchmark(path, **settings)
    played = AgentName.parse(result.agent["name"])
    is_bare = not (played.search or played.no_offers or played.settings)
    if result.agent["sha256"] != checkpoint.info["sha256"] or not is_bare:
        raise KatanError(f"the result is of {played}, not of {run} as it is now")
    # An error may name the files of the network's code.
    rows = [it if it.games else replace(it, failure="it could not play") for it in result.scenarios]
    result = replace(result, agent=result.agent | {"name": HUB + repo}, scenarios=rows)
    _refuse_if_used(out)
    out.mkdir(parents=True, exist_ok=True)
    write_tensors(out / MODEL_FILE, checkpoint.info["format"], checkpoint.tensors, header)
    result.save(out / "benchmark.json")
    write_atomically(out / "README.md", _card(header, result).encode())


def _refuse_if_used(out: Path) -> None:
    if out.is_file() or any(out.glob("*")):
        raise KatanError(f"{out} exists, and is not an empty folder; choose another --out")


def _public_header(checkpoint: Checkpoint) -> dict[str, Any]:
    tensors, info = checkpoint
    # Loading needs these two as they are, so they cannot be cleaned.
    needed = json.dumps(info.get("network_args"), ensure_ascii=False)
    needed += tensors[ATTRIBUTES].tobytes().decode() if ATTRIBUTES in tensors else ""
    for text in re.findall(r"""["']([^"']*[/\\][^"']*)""", needed):
        if re.match(r"[/\\~.]|\w:", text) or is_path(text):
            raise KatanError(f"the network's arguments or attributes hold the local path {text}")
    config = {
        key: _without_paths(value, key in _MAY_BE_FILES)
        for key, value in info.get("config", {}).items()
        if key not in OF_THE_MACHINE
    }
    return {key: info[key] for key in _KEPT if key in info} | {"config": config}


def _without_paths(value: Any, may_be_file: bool) -> Any:
    if isinstance(value, dict):
        return {_without_paths(k, False): _without_paths(v, False) for k, v in value.items()}
    if isinstance(value, list):
        return [_without_paths(each, may_be_file) for each in value]
    if not (isinstance(value, str) and value):
        return value
    name = AgentName.parse(value)
    if name.core in NAMES or name.is_on_hub:
        return value
    return _LOCAL if may_be_file or re.search(r"[/\\]", value) else value


def _card(header: dict[str, Any], result: BenchmarkResult) -> str:
    network = header["network"]
    module = "" if network in BUILT_IN else network.partition(":")[0]
    about = {key: header[key] for key in _STATED if key in header}
    # As JSON, with a line for each, no value can end the block of code.
    settings = header["config"] | {f"checkpoint_{key}": value for key, value in about.items()}
    lines = (f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in settings.items())
    return _TEMPLATE.read_text("utf-8").format(
        name=result.agent["name"],
        extras="[hub]" if network in SCORERS else "[hub,train]",
        imports=f"import {module}\n" * bool(module),
        flags=f" --import {module}" * bool(module),
        own_code=_OWN_CODE.format(module) * bool(module),
        result=result.to_markdown(),
        settings="{\n" + ",\n".join(lines) + "\n}",
    )
