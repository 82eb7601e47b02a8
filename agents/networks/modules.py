"""Making torch modules, and moving their weights to and from arrays."""

import threading
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from katan_env.errors import KatanError
from katan_env.support.arrays import Array

from ..nn import HouseInput, Network, Scorer
from .architecture import Architecture, Tensors, Trained
from .contract import check_outputs

_seeding = threading.Lock()


def build(architecture: Architecture, seed: int) -> Network:
    """A module with fresh weights, in evaluation mode. The caller's generator is left as it was."""
    with _seeding, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        if shape := architecture.scorer:
            return Scorer(**shape._asdict()).eval()
        try:
            network: Network = architecture.kind(**architecture.arguments).eval()
        except (TypeError, ValueError, RuntimeError, MemoryError) as error:
            raise KatanError(
                f"cannot make {architecture.name} with {dict(architecture.arguments)}: {error}"
            ) from error
        check_outputs(network, architecture.name)
        return network


def module_of(trained: Trained) -> Network:
    network = build(trained.architecture, seed=0)
    load_tensors(network, trained.tensors, trained.architecture.name)
    return network


def has_compiled_twin(network: Network) -> bool:
    """Whether it decides exactly as a plain `Scorer` does, whatever else it learns."""
    if not isinstance(network, Scorer) or network.memory_size:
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


def plain_attributes(network: nn.Module) -> dict[tuple[str, str], Any]:
    """By layer and name, the numbers and text that a callback may set, such as a loss's weight."""
    return {
        (path, name): value
        for path, layer in network.named_modules()
        for name, value in vars(layer).items()
        if name[0] != "_" and name != "training" and isinstance(value, int | float | str)
    }


def attribute_values(network: nn.Module) -> tuple[Any, ...]:
    """The same, as a key: a CUDA graph holds only for the values that it was captured with."""
    return tuple(plain_attributes(network).items())


def as_array(tensor: Tensor) -> Array:
    """A copy. NumPy has no bfloat16."""
    tensor = tensor.detach().cpu()
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy().copy()


def tensors_of(module: nn.Module) -> dict[str, Array]:
    return {name: as_array(tensor) for name, tensor in module.state_dict().items()}


def completed(module: nn.Module, tensors: Tensors) -> dict[str, Array]:
    """With zeros for each `HouseInput` that they lack."""
    zeros = {
        f"{path}.weight": np.zeros(tuple(layer.weight.shape), np.float32)
        for path, layer in module.named_modules()
        if isinstance(layer, HouseInput)
    }
    return {**zeros, **tensors}


def load_tensors(module: nn.Module, tensors: Tensors, name: str = "the network") -> None:
    state, tensors = module.state_dict(), completed(module, tensors)
    for key in sorted(state.keys() | tensors.keys()):
        wanted, given = (
            tuple(each[key].shape) if key in each else "absent" for each in (state, tensors)
        )
        if wanted != given:
            raise KatanError(
                f"the weights do not fit {name}: {key} is {given} in them, and {wanted} in it"
            )
    module.load_state_dict({key: torch.tensor(array) for key, array in tensors.items()})
