"""Making torch modules, and moving their state to and from arrays."""

import threading

import numpy as np
import torch
from torch import Tensor, nn

from katan_env.errors import KatanError
from katan_env.support.arrays import Array

from ..parallel.threads import one_torch_thread
from .architecture import ATTRIBUTES, Architecture, Tensors, Trained
from .attributes import changed_attributes, note_attributes, set_attributes
from .contract import check_outputs
from .house import HouseInput, widened
from .network import Network
from .scorer.module import USUAL_SHAPE, Scorer

_seeding = threading.RLock()  # a constructor may load another network


def build(architecture: Architecture, seed: int) -> Network:
    """A module with fresh weights, in evaluation mode. The caller's generator is left as it was."""
    with _seeding, one_torch_thread(), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        shape = architecture.scorer
        network = Scorer(**shape._asdict()).eval() if shape else _build_class(architecture)
    note_attributes(network)
    return network


def _build_class(architecture: Architecture) -> Network:
    token = USUAL_SHAPE.set(architecture.usual_shape)
    try:
        network: Network = architecture.kind(**architecture.arguments).eval()
    except (TypeError, ValueError, RuntimeError, MemoryError) as error:
        raise KatanError(
            f"cannot make {architecture.name} with {dict(architecture.arguments)}: {error}"
        ) from error
    finally:
        USUAL_SHAPE.reset(token)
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
    zeros = {
        f"{path}.weight": np.zeros(tuple(layer.weight.shape), np.float32)
        for path, layer in module.named_modules()
        if isinstance(layer, HouseInput)
    }
    return zeros | widened(module, tensors)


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
