"""Checkpoint files: safetensors whose header describes them, with a JSON copy of that beside them.

Nothing is unpickled, so loading a checkpoint never runs code from it.
"""

import hashlib
import inspect
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors
import safetensors.numpy

from katan_env.internal.engine import ENCODING_VERSION
from katan_env.support import Array, FilePath, KatanError, files, refused_as, require

from ..features.schema import FEATURES_VERSIONS
from ..upgrade import VERSION, upgraded
from .architecture import ATTRIBUTES, OUR_CLASSES, SCORERS, Architecture, Trained, plain_arguments
from .scorer.weights import Shape, shape_of, with_house_input

SUFFIX = ".safetensors"
_READABLE = {
    "version": range(1, VERSION + 1),
    "encoding_version": (ENCODING_VERSION,),
    "features_version": (*FEATURES_VERSIONS, None),  # a network over the observation has none
}
_HEADER_KEY, _KIND = "katan", "katan-checkpoint"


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
    versions = {"version": VERSION, "encoding_version": ENCODING_VERSION}
    header = {**info, "format": kind, **versions, "sha256": _digest(arrays)}
    files.write_atomically(path, safetensors.numpy.save(arrays, {_HEADER_KEY: json.dumps(header)}))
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
    return Checkpoint(tensors, upgraded(info))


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
        if (found := info.get(key)) not in ours:
            raise InvalidCheckpoint(
                f"{path} is incompatible: its {key} is {found}, which this release cannot read"
            )
    return info


def describe(trained: Trained) -> dict[str, Any]:
    """What `as_trained` needs besides the tensors."""
    name, arguments, _, usual_shape = trained.architecture
    described = {"network": name, "network_args": dict(arguments), "features_version": None}
    if shape := trained.architecture.scorer:  # the tensors alone say how it plays
        return {**described, "features_version": shape.features_version}
    from .contract import fingerprint
    from .modules import module_of

    answers = fingerprint(module_of(trained))
    return {**described, "usual_shape": usual_shape._asdict(), "answers": answers}


def save_checkpoint(path: Path, trained: Trained, info: Mapping[str, Any]) -> None:
    header = write_tensors(path, _KIND, trained.tensors, {**info, **describe(trained)})
    if is_ours_or_free(copy := path.with_suffix(".json")):
        files.write_atomically(copy, (json.dumps(header, indent=2) + "\n").encode())


def is_ours_or_free(copy: Path) -> bool:
    """Nobody named the JSON copy, so it takes the place of nothing but an earlier one."""
    try:
        return bool(json.loads(files.read_text_file(copy))["format"] == _KIND)
    except (ValueError, TypeError, KeyError, RecursionError):
        return not os.path.lexists(copy)


def checkpoint_file(path: Path) -> Path | None:
    """From its file, its JSON copy, or a run's folder, which means its best or else its latest."""
    if path.is_dir():
        paths = [path / f"{name}{SUFFIX}" for name in ("best", "latest")]
    else:
        paths = [path.with_suffix(SUFFIX)] if path.suffix in ("", ".json") else []
        paths += [path, Path(f"{path}{SUFFIX}")]
    return next((file for file in paths if file.exists()), None)


def read_checkpoint(path: Path) -> Checkpoint:
    if (file := checkpoint_file(path)) is None and path.is_dir():
        raise InvalidCheckpoint(f"{path} holds no checkpoint: neither best{SUFFIX} nor latest")
    return read_tensors(file or path, _KIND)


def load_checkpoint(path: Path) -> Trained:
    return as_trained(*read_checkpoint(path), str(path))


def as_trained(tensors: Mapping[str, Array], info: Mapping[str, Any], source: str) -> Trained:
    """Weights with the architecture that a header names, once they are known to fit it."""
    name, arguments = info.get("network"), info.get("network_args")
    sizes: Any = info.get("usual_shape")
    if name in SCORERS:
        return _as_scorer(tensors, source)
    has_sizes = isinstance(sizes, dict) and sizes.keys() == set(Shape._fields)
    if not (isinstance(name, str) and isinstance(arguments, dict) and has_sizes):
        raise InvalidCheckpoint(f"{source} is damaged: its header does not describe a network")
    with refused_as(InvalidCheckpoint, f"{source}: "):
        architecture = Architecture.named(name, arguments)._replace(usual_shape=Shape(**sizes))
        trained = Trained(architecture, tensors)
        from .contract import answers_as_recorded
        from .modules import module_of

        network = module_of(trained)
    if "answers" in info and not answers_as_recorded(network, info["answers"]):
        raise InvalidCheckpoint(
            f"{source}: with these weights, {name} does not answer as it did when they were "
            "saved, so its code has changed; restore that code, and give the new another name"
        )
    return trained


def _as_scorer(tensors: Mapping[str, Array], source: str) -> Trained:
    shape = shape_of(tensors)
    try:
        shape.check()
        tensors = with_house_input(tensors)
        weights = {name: each for name, each in tensors.items() if name != ATTRIBUTES}
        fits = {name: each.shape for name, each in weights.items()} == shape.tensors()
    except KatanError:
        fits = False
    if not fits:
        raise InvalidCheckpoint(
            f"{source} is incompatible: its tensors do not have our network's shapes"
        )
    if not all(each.dtype.kind == "f" and np.isfinite(each).all() for each in weights.values()):
        raise InvalidCheckpoint(f"{source} is damaged: its weights are not finite numbers")
    return Trained(Architecture.of_scorer(shape), tensors)


def save_network(network: Any, path: FilePath, /, **arguments: Any) -> None:
    """Save a `Network` that you trained yourself as a checkpoint, for `load` and `init`.

    It keeps the constructor's arguments, which `arguments` override, and plain values set since. To
    load it, import its class first. It records the answers to eight observations, so saving and
    loading raise `KatanError` if the class, made again with these weights, answers differently.
    """
    if (file := files.as_path(path)).suffix != SUFFIX:
        raise KatanError(f"a checkpoint's name ends in {SUFFIX}, not {file.name}")
    require("torch", "train")
    from .contract import answers_as_recorded, fingerprint
    from .modules import build, changed_attributes, has_compiled_twin, module_of, tensors_of
    from .scorer.module import Scorer

    kind = type(network)
    name = f"{kind.__module__}:{kind.__qualname__}"
    if kind is Scorer and has_compiled_twin(network):
        return save_checkpoint(file, _as_scorer(tensors_of(network), name), {})
    architecture = Architecture.named(OUR_CLASSES.get(name, name), {})
    arguments = plain_arguments(f"the arguments of {name}", {**_arguments_of(network), **arguments})
    shape = next((each.shape for each in network.modules() if isinstance(each, Scorer)), Shape())
    architecture = architecture._replace(arguments=arguments, usual_shape=shape)
    attributes = changed_attributes(network, since=build(architecture, seed=0))
    trained = Trained(architecture, tensors_of(network) | attributes)
    if not answers_as_recorded(module_of(trained), fingerprint(network)):
        raise KatanError(
            f"made again from the arguments {arguments} and these weights, {name} answers "
            "differently; keep its state in parameters, buffers or plain values"
        )
    save_checkpoint(file, trained, {})


def _arguments_of(network: Any) -> dict[str, Any]:
    """By name, those that it was made with. Positional ones may belong to a base class."""
    positional, keywords = network._made_with
    names = [
        each.name
        for kind in type(network).__mro__
        if "__init__" in vars(kind)
        for each in list(inspect.signature(vars(kind)["__init__"]).parameters.values())[1:]
        if each.kind == each.POSITIONAL_OR_KEYWORD
    ]
    return {**dict(zip(names, positional, strict=False)), **keywords}
