"""The house as a network's input, and weights from when it had fewer columns."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from katan_env.internal.engine import FORMER_HOUSE_SIZE
from katan_env.observation import HOUSE_SIZE, has_house
from katan_env.support import Array, KatanError

from .probes import probe_decisions

_ADDED = HOUSE_SIZE - FORMER_HOUSE_SIZE


class HouseInput(nn.Linear):
    """From `house` to (B, outputs), to be added to any layer. Without house rules it gives zeros.

    It starts at zero, and stays so when weights that lack it are loaded. So adding one to a network
    changes neither its answers nor its checkpoints, until it has trained with house rules.
    """

    def __init__(self, outputs: int) -> None:
        super().__init__(HOUSE_SIZE, outputs, bias=False)

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.weight)

    def forward(self, house: Tensor | None, observations: Tensor | None = None) -> Tensor:
        """Where `house` may be None, pass `observations` too: they must then be of plain games."""
        values = given_house(observations, house).to(self.weight.dtype)
        # The root brings a deck of 36 near a flag of 1.
        return super().forward(values.sign() * values.abs().sqrt() / 2)


def given_house(observations: Any, house: Tensor | None) -> Tensor:
    if house is not None:
        is_stored = house.shape[-1] == FORMER_HOUSE_SIZE
        return nn.functional.pad(house, (0, _ADDED)) if is_stored else house
    if not torch.compiler.is_compiling() and has_house(observations).any():
        raise KatanError(
            "these observations are of games with house rules or sea, and came without their "
            "house: give the network `house`, and pass that on to any `forward` that it calls"
        )
    return observations.new_zeros((observations.shape[0], HOUSE_SIZE), dtype=torch.int8)


def widened(network: nn.Module, tensors: Mapping[str, Array]) -> dict[str, Array]:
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
