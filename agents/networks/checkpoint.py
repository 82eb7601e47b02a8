"""Checkpoint files: safetensors whose header describes them, with a JSON copy of that beside them.

Nothing is unpickled, so loading a checkpoint never runs code from it.
"""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors
import safetensors.numpy

from katan_env.errors import KatanError
from katan_env.internal.engine import ENCODING_VERSION
from katan_env.support.arrays import Array
from katan_env.support.files import write_atomically

from ..features.schema import FEATURES_VERSION
from .scorer.layers import BLOCK
from .scorer.weights import MAX_WIDTH, tensor_shapes

CHECKPOINT_VERSION = 1
SUFFIX = ".safetensors"
_VERSIONS = {
    "version": CHECKPOINT_VERSION,
    "encoding_version": ENCODING_VERSION,
    "features_version": FEATURES_VERSION,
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
        if not np.isfinite(array).all():
            raise FloatingPointError(f"{name} is not finite, so {path} was not replaced")
    header = {**info, "format": kind, **_VERSIONS, "sha256": _digest(arrays)}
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
    for key, ours in _VERSIONS.items():
        if info.get(key) != ours:
            raise InvalidCheckpoint(
                f"{path} is incompatible: its {key} is {info.get(key)}, and ours is {ours}"
            )
    return info


def save_checkpoint(path: Path, tensors: Mapping[str, Array], info: Mapping[str, Any]) -> None:
    header = write_tensors(path, "katan-checkpoint", tensors, info)
    write_atomically(path.with_suffix(".json"), (json.dumps(header, indent=2) + "\n").encode())


def load_checkpoint(path: Path) -> Checkpoint:
    """From its file, its JSON copy, or a run's folder, which means its best or else its latest."""
    if path.is_dir():
        found = [file for name in ("best", "latest") if (file := path / f"{name}{SUFFIX}").exists()]
        if not found:
            raise InvalidCheckpoint(f"{path} holds no checkpoint: neither best{SUFFIX} nor latest")
        path = found[0]
    elif path.suffix in ("", ".json") and path.with_suffix(SUFFIX).exists():
        path = path.with_suffix(SUFFIX)
    checkpoint = read_tensors(path, "katan-checkpoint")
    _check_shapes(path, checkpoint.tensors)
    return checkpoint


def _check_shapes(path: Path, tensors: Mapping[str, Array]) -> None:
    shapes = {name: tensor.shape for name, tensor in tensors.items()}
    width, head_width = ((shapes.get(f"{name}.weight") or (0,))[0] for name in ("seat", "action"))
    fits = width in range(2 * BLOCK, MAX_WIDTH + 1, 2 * BLOCK)
    fits &= head_width in range(BLOCK, MAX_WIDTH + 1, BLOCK)
    if not fits or shapes != tensor_shapes(width, head_width):
        raise InvalidCheckpoint(
            f"{path} is incompatible: its tensors do not have our network's shapes"
        )
    if not all(
        tensor.dtype.kind == "f" and np.isfinite(tensor).all() for tensor in tensors.values()
    ):
        raise InvalidCheckpoint(f"{path} is damaged: its weights are not finite numbers")
