"""Making torch modules, and moving their state to and from arrays.

Plain values set on a module travel and are saved with its weights, as one tensor of text.
"""

import ast
import math
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from katan_env.internal.engine import FORMER_HOUSE_SIZE, HOUSE_SIZE
from katan_env.support import Array, KatanError

from ..parallel.threads import one_torch_thread
from .architecture import ATTRIBUTES, Architecture, Tensors, Trained
from .contract import check_outputs, probe_decisions
from .network import HouseInput, Network
from .scorer.module import USUAL_SHAPE, Scorer

_seeding = threading.RLock()  # a constructor may load another network
_NOTED = "_first_attributes"
_NOT_ITS_OWN = {*vars(nn.Module()), "_made_with", _NOTED}
_ADDED = HOUSE_SIZE - FORMER_HOUSE_SIZE  # columns of the house, which older weights lack


def build(architecture: Architecture, seed: int) -> Network:
    """A module with fresh weights, in evaluation mode. The caller's generator is left as it was."""
    with _seeding, one_torch_thread(), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        shape = architecture.scorer
        network = Scorer(**shape._asdict()).eval() if shape else _build_class(architecture)
    note_attributes(network)
    return network


def _build_class(architecture: Architecture) -> Network:
    name, arguments, kind, usual_shape = architecture
    token = USUAL_SHAPE.set(usual_shape)
    try:
        network: Network = kind(**arguments).eval()
    except (TypeError, ValueError, RuntimeError, MemoryError) as error:
        raise KatanError(f"cannot make {name} with {dict(arguments)}: {error}") from error
    finally:
        USUAL_SHAPE.reset(token)
    check_outputs(network, name)
    return network


def module_of(trained: Trained) -> Network:
    network = build(trained.architecture, seed=0)
    load_tensors(network, trained.tensors, trained.architecture.name)
    return network


def has_compiled_twin(network: Network) -> bool:
    """Whether it decides exactly as a plain `Scorer` does, whatever else it learns."""
    if not isinstance(network, Scorer) or network.memory_size:
        return False
    if network.judges_waiting != network.shape.judges_waiting:
        return False
    if tuple(network.reads) != Scorer.reads or type(network.house_input) is not HouseInput:
        return False
    methods = [name for name, each in vars(Scorer).items() if callable(each) and name != "__init__"]
    methods.append("__call__")
    layers = {name: network.get_submodule(name) for name in network.shape.layers()}
    found = {
        f"{name}.{part}": tuple(tensor.shape)
        for name, layer in (layers | {"house_input": network.house_input}).items()
        for part, tensor in layer.state_dict().items()
    }
    return (
        found == network.shape.tensors()
        and all(type(layer) is nn.Linear for layer in layers.values())
        and all(getattr(type(network), name) is getattr(Scorer, name) for name in methods)
        and not vars(network).keys() & methods
        and not any(each._forward_hooks or each._forward_pre_hooks for each in network.modules())
    )


def as_array(tensor: Tensor) -> Array:
    """A copy. NumPy has no bfloat16."""
    tensor = tensor.detach().cpu()
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy().copy()


def tensors_of(module: nn.Module) -> dict[str, Array]:
    tensors = {name: as_array(tensor) for name, tensor in module.state_dict().items()}
    return tensors | changed_attributes(module)


def buffers_of(module: nn.Module) -> dict[str, Array]:
    """Those that a checkpoint holds."""
    buffers = dict(module.named_buffers())
    stored = module.state_dict() if buffers else {}
    return {name: as_array(each) for name, each in buffers.items() if name in stored}


def completed(module: nn.Module, tensors: Tensors) -> dict[str, Array]:
    """With zeros for each `HouseInput` that they lack, and for a house that has grown."""
    layers = {path: it for path, it in module.named_modules() if isinstance(it, HouseInput)}
    zeros = {f"{path}.weight": np.zeros(it.weight.shape, np.float32) for path, it in layers.items()}
    return zeros | widened(module, tensors)


def widened(network: nn.Module, tensors: Tensors) -> dict[str, Array]:
    """With zeros for the added columns of the house, in each linear layer that lacks them.

    The tensors may be a run's, whose optimiser and averages have the layers' names within theirs.
    """
    found = dict(tensors)
    for path, layer in network.named_modules():
        if isinstance(layer, nn.Linear):
            former = layer.out_features, layer.in_features - _ADDED
            names = [name for name in found if f"{path}.weight" in name.split("/")]
            names = [name for name in names if found[name].shape == former]
            for place in _places_of_added_columns(network, layer) if names else ():
                found |= {name: np.insert(found[name], [place] * _ADDED, 0, 1) for name in names}
    return found


@torch.no_grad()
def _places_of_added_columns(network: nn.Module, layer: nn.Linear) -> list[int]:
    """The house may be anywhere among a layer's inputs, so see which of them follows it."""
    if isinstance(layer, HouseInput):
        return [FORMER_HOUSE_SIZE]
    inputs, house = list[Tensor](), torch.zeros(2, HOUSE_SIZE, dtype=torch.int8)
    house[1, FORMER_HOUSE_SIZE] = 1
    with layer.register_forward_pre_hook(lambda _, given: inputs.append(given[0])):
        for row in house:
            network(*(torch.tensor(each[:1]) for each in probe_decisions()[:2]), house=row[None])
    if len(inputs) != 2:
        return []
    places = (inputs[0] != inputs[1]).flatten(0, -2).any(dim=0).nonzero()[:, 0].tolist()
    return places if len(places) == 1 else []


def load_tensors(module: nn.Module, tensors: Tensors, name: str = "the network") -> None:
    state, tensors = module.state_dict(), completed(module, tensors)
    attributes = tensors.pop(ATTRIBUTES, None)
    for key in sorted(state.keys() | tensors.keys()):
        wanted, given = (tuple(it[key].shape) if key in it else "absent" for it in (state, tensors))
        if wanted != given:
            raise KatanError(
                f"the weights do not fit {name}: {key} is {given} in them, and {wanted} in it"
            )
    module.load_state_dict({key: torch.tensor(array) for key, array in tensors.items()})
    set_attributes(module, attributes)


def own_attributes(module: nn.Module) -> Iterator[tuple[str, Any]]:
    """Of all its layers, but for what torch keeps there."""
    for path, layer in module.named_modules():
        for name in sorted(vars(layer).keys() - _NOT_ITS_OWN):
            yield f"{path}.{name}", vars(layer)[name]


def _literal(value: Any) -> str | None:
    """For numbers and text, and for lists, tuples and dicts of them."""
    value = value.item() if isinstance(value, np.number | np.bool_) else value
    if type(value) in (list, tuple, dict):
        is_dict = isinstance(value, dict)
        parts = [_literal(each) for each in (value.items() if is_dict else value)]
        if None in parts:
            return None
        if is_dict:
            return "{" + ", ".join(f"{_literal(k)}: {_literal(v)}" for k, v in value.items()) + "}"
        return ("[{}]" if type(value) is list else "({})").format("".join(f"{p}," for p in parts))
    if type(value) is float and not math.isfinite(value):
        return None if math.isnan(value) else f"{'-' * (value < 0)}1e999"
    return repr(value) if value is None or type(value) in (bool, int, float, str) else None


def plain_attributes(module: nn.Module) -> dict[str, str]:
    return {key: text for key, value in own_attributes(module) if (text := _literal(value))}


def unsaved_state(module: nn.Module) -> Iterator[tuple[str, Any]]:
    """What neither its weights nor its plain attributes hold, its layers themselves included."""
    stored = module.state_dict().keys()
    yield from ((path, id(layer)) for path, layer in module.named_modules())
    yield from ((key, None if key in stored else it) for key, it in module.named_buffers())
    for key, value in own_attributes(module):
        if not _literal(value) and key not in (".network", ".config", ".load"):  # an algorithm's
            yield key, value


def note_attributes(module: nn.Module) -> None:
    """What it has now will come back whenever it is made, and so needs no saving."""
    vars(module)[_NOTED] = plain_attributes(module)


def changed_attributes(module: nn.Module, since: nn.Module | None = None) -> dict[str, Array]:
    if (first := vars(module if since is None else since).get(_NOTED)) is None:
        return {}
    changed = {key: it for key, it in plain_attributes(module).items() if first.get(key) != it}
    return {ATTRIBUTES: np.frombuffer(repr(changed).encode(), np.uint8)} if changed else {}


def set_attributes(module: nn.Module, changed: Array | None) -> None:
    """Any others go back to what they first were."""
    present = plain_attributes(module)
    wanted = {key: text for key, text in vars(module).get(_NOTED, {}).items() if key in present}
    try:
        wanted |= {} if changed is None else ast.literal_eval(changed.tobytes().decode() or "{}")
        for key, text in sorted(wanted.items() - present.items()):
            path, _, name = key.rpartition(".")
            layer = module.get_submodule(path)
            if name in _NOT_ITS_OWN or hasattr(nn.Module, name):
                raise ValueError(f"{name} belongs to torch")
            setattr(layer, name, ast.literal_eval(text))
    except (ValueError, SyntaxError, TypeError, AttributeError, RecursionError) as error:
        raise KatanError(f"the saved attributes do not fit the network: {error}") from None
