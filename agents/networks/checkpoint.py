"""Checkpoint files: safetensors whose header describes them, with a JSON copy of that beside them.

Nothing is unpickled, so loading a checkpoint never runs code from it.
"""

import hashlib
import json
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors
import safetensors.numpy

from katan_env.errors import KatanError
from katan_env.internal.engine import ENCODING_VERSION
from katan_env.support.arrays import Array
from katan_env.support.files import as_path, write_atomically

from ..features.schema import FEATURES_VERSIONS
from .architecture import SCORER, SCORERS, Architecture, Trained, plain_arguments
from .scorer.weights import shape_of

CHECKPOINT_VERSION = 2  # of runs too
SUFFIX = ".safetensors"
_READABLE = {
    "version": (1, CHECKPOINT_VERSION),
    "encoding_version": (ENCODING_VERSION,),
    "features_version": (*FEATURES_VERSIONS, None),  # a network over the observation has none
}
_HEADER_KEY = "katan"


class InvalidCheckpoint(KatanError):
    """A checkpoint or run that is missing, damaged, foreign or from an incompatible version."""


class Checkpoint(NamedTuple):
    tensors: dict[str, Array]
    info: dict[str, Any]


def _digest(tensors: Mapping[str, Array]) -> str:
    return hashlib.sha256(b"".join(tensors[name].tobytes() for name in sorted(tensors))).hexdigest()


def write_tensors(
    path: Path, kind: str, tensors: Mapping[str, Array], info: Mapping[str, Any]
) -> dict[str, Any]:
    """Write atomically, and return the description that the header holds."""
    arrays = {name: np.array(tensor, order="C") for name, tensor in tensors.items()}
    for name, array in arrays.items():
        if np.isnan(array).any():  # infinities have their uses, such as in a mask for attention
            raise FloatingPointError(f"{name} is not finite, so {path} was not replaced")
    versions = {"version": CHECKPOINT_VERSION, "encoding_version": ENCODING_VERSION}
    header = {**info, "format": kind, **versions, "sha256": _digest(arrays)}
    write_atomically(path, safetensors.numpy.save(arrays, {_HEADER_KEY: json.dumps(header)}))
    return header


def read_tensors(path: Path, kind: str) -> Checkpoint:
    if not path.is_file():
        raise InvalidCheckpoint(f"{path} does not exist")
    try:
        with safetensors.safe_open(path, "np") as file:
            info = _read_header(path, file.metadata() or {}, kind)
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, TypeError, AttributeError) as error:
        raise InvalidCheckpoint(f"{path} {_diagnose(path, error)}") from None
    except OSError as error:
        raise InvalidCheckpoint(f"{path} cannot be read: {error}") from None
    if info.get("sha256") != _digest(tensors):
        raise InvalidCheckpoint(f"{path} is damaged: its weights do not match their checksum")
    return Checkpoint(tensors, info)


def _diagnose(path: Path, error: Exception) -> str:
    with path.open("rb") as file:
        start = file.read(9)
    if len(start) < 9 or start.endswith(b"{"):
        return f"is cut off or damaged ({error})"
    if start.startswith((b"PK", b"\x80")):
        return "is a zip or a pickle, as torch and Stable-Baselines3 save, not a katan checkpoint"
    return "is not a katan checkpoint: it is not a safetensors file"


def _read_header(path: Path, metadata: Mapping[str, str], kind: str) -> dict[str, Any]:
    try:
        info = json.loads(metadata.get(_HEADER_KEY, "null"))
    except (ValueError, RecursionError):
        raise InvalidCheckpoint(f"{path} is damaged: its header is not JSON") from None
    if not isinstance(info, dict):
        raise InvalidCheckpoint(f"{path} is not a katan checkpoint: another program saved it")
    if info.get("format") != kind:
        raise InvalidCheckpoint(f"{path} is a {info.get('format')} file, not a {kind} file")
    for key, ours in _READABLE.items():
        if info.get(key) not in ours:
            raise InvalidCheckpoint(
                f"{path} is incompatible: its {key} is {info.get(key)}, "
                "which this release cannot read"
            )
    return info


def save_checkpoint(path: Path, trained: Trained, info: Mapping[str, Any]) -> None:
    described = {**info, **trained.architecture.describe()}
    header = write_tensors(path, "katan-checkpoint", trained.tensors, described)
    write_atomically(path.with_suffix(".json"), (json.dumps(header, indent=2) + "\n").encode())


def read_checkpoint(path: Path) -> Checkpoint:
    """From its file, its JSON copy, or a run's folder, which means its best or else its latest."""
    if path.is_dir():
        found = [file for name in ("best", "latest") if (file := path / f"{name}{SUFFIX}").exists()]
        if not found:
            raise InvalidCheckpoint(f"{path} holds no checkpoint: neither best{SUFFIX} nor latest")
        path = found[0]
    elif path.suffix in ("", ".json") and path.with_suffix(SUFFIX).exists():
        path = path.with_suffix(SUFFIX)
    return read_tensors(path, "katan-checkpoint")


def load_checkpoint(path: Path) -> Trained:
    tensors, info = read_checkpoint(path)
    return as_trained(tensors, info, str(path))


def as_trained(tensors: Mapping[str, Array], info: Mapping[str, Any], source: str) -> Trained:
    """Weights with the architecture that a header names, once they are known to fit it."""
    if info.get("network", SCORER) in SCORERS:  # version 1 knew no other, and names none
        shape = shape_of(tensors)
        if not shape.is_playable() or {n: t.shape for n, t in tensors.items()} != shape.tensors():
            raise InvalidCheckpoint(
                f"{source} is incompatible: its tensors do not have our network's shapes"
            )
        if not all(each.dtype.kind == "f" and np.isfinite(each).all() for each in tensors.values()):
            raise InvalidCheckpoint(f"{source} is damaged: its weights are not finite numbers")
        return Trained(Architecture.of_scorer(shape), tensors)
    name, arguments = info["network"], info.get("network_args")
    if not isinstance(name, str) or not isinstance(arguments, dict):
        raise InvalidCheckpoint(f"{source} is damaged: its header does not describe a network")
    try:
        trained = Trained(Architecture.named(name, arguments), tensors)
        trained.module()
    except KatanError as error:
        raise InvalidCheckpoint(f"{source}: {error}") from None
    return trained


def save_network(network: Any, path: str | PathLike[str], /, **arguments: Any) -> None:
    """Save a `Network` that you trained yourself as a checkpoint, for `load` and `init`.

    `arguments` are those that the network was made with.
    """
    file, kind = as_path(path), type(network)
    if file.suffix != SUFFIX:
        raise KatanError(f"a checkpoint's name ends in {SUFFIX}, not {file.name}")
    architecture = Architecture.named(
        f"{kind.__module__}:{kind.__qualname__}", plain_arguments(arguments)
    )
    from .modules import tensors_of

    trained = Trained(architecture, tensors_of(network))
    trained.module()  # what is saved must load
    save_checkpoint(file, trained, {})
