"""Making, checking and calling torch modules, and moving their weights to and from arrays."""

import threading

import numpy as np
import torch
from torch import Tensor, nn

from katan_env import Game, actions
from katan_env.errors import KatanError
from katan_env.support.arrays import Array

from .architecture import Architecture, Tensors
from .scorer.model import Model

_ILLEGAL = -1e9  # not infinite, since a chance of 0 times an infinite logarithm is not a number
_seeding = threading.Lock()


def build(architecture: Architecture, seed: int) -> nn.Module:
    """A module with fresh weights, in evaluation mode. The caller's generator is left as it was."""
    with _seeding, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        if architecture.scorer:
            return Model(architecture.scorer).eval()
        try:
            module: nn.Module = architecture.kind(**architecture.arguments).eval()
        except (TypeError, ValueError, RuntimeError, MemoryError) as error:
            raise KatanError(
                f"cannot make {architecture.name} with {dict(architecture.arguments)}: {error}"
            ) from error
        _check_outputs(module, architecture.name)
        return module


def sample_inputs() -> tuple[Tensor, Tensor]:
    """Three observations and their masks, on which to try a network."""
    seen = [game.observe(game.active) for game in (Game(players, seed=0) for players in (2, 3, 4))]
    observations, masks = (
        np.stack([each[key] for each in seen]) for key in ("observation", "action_mask")
    )
    return torch.from_numpy(observations), torch.from_numpy(masks != 0)


def _check_outputs(module: nn.Module, name: str) -> None:
    observations, masks = sample_inputs()
    try:
        with torch.no_grad():
            outputs = module(observations, masks)
    except Exception as error:
        raise KatanError(
            f"{name} failed on int8 observations {tuple(observations.shape)} and bool masks "
            f"{tuple(masks.shape)}: {type(error).__name__}: {error}"
        ) from error
    if not (isinstance(outputs, tuple | list) and len(outputs) == 2):
        raise KatanError(
            f"{name} must return two tensors, logits and values, not {type(outputs).__name__}"
        )
    wanted = {"logits": (len(masks), actions.SIZE), "values": (len(masks),)}
    for output, (what, shape) in zip(outputs, wanted.items(), strict=True):
        if not (isinstance(output, Tensor) and output.is_floating_point()):
            raise KatanError(f"the {what} of {name} must be a tensor of floats")
        if output.shape != shape:
            raise KatanError(
                f"for {len(masks)} observations, the {what} of {name} must have shape "
                f"{shape}, not {tuple(output.shape)}"
            )
    if not (outputs[0][masks].isfinite().all() and outputs[1].isfinite().all()):
        raise KatanError(f"{name} returns numbers that are not finite")


def log_policy(module: nn.Module, observations: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
    """A `Network`'s log chance of each action, and its values."""
    logits, values = module(observations, masks)
    return torch.where(masks, logits.float(), _ILLEGAL).log_softmax(dim=1), values.float()


def as_array(tensor: Tensor) -> Array:
    """A copy. NumPy has no bfloat16."""
    tensor = tensor.detach().cpu()
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy().copy()


def tensors_of(module: nn.Module) -> dict[str, Array]:
    return {name: as_array(tensor) for name, tensor in module.state_dict().items()}


def load_tensors(module: nn.Module, tensors: Tensors, name: str = "the network") -> None:
    state = module.state_dict()
    for key in sorted(state.keys() | tensors.keys()):
        wanted, given = (
            tuple(each[key].shape) if key in each else "absent" for each in (state, tensors)
        )
        if wanted != given:
            raise KatanError(
                f"the weights do not fit {name}: {key} is {given} in them, and {wanted} in it"
            )
    module.load_state_dict({key: torch.tensor(array) for key, array in tensors.items()})
