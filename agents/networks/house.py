"""A layer through which a network learns of the house rules."""

from typing import Any

import torch
from torch import Tensor, nn

from katan_env.errors import KatanError
from katan_env.observation import HOUSE_SIZE, has_house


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
        house = given_house(observations, house)
        # The root brings a deck of 36 near a flag of 1.
        return super().forward(house.to(self.weight.dtype).sqrt() / 2)


def given_house(observations: Any, house: Tensor | None) -> Tensor:
    if house is not None:
        return house
    if not torch.compiler.is_compiling() and has_house(observations).any():
        raise KatanError(
            "these observations are of games with house rules or sea, and came without their "
            "house: give the network `house`, and pass that on to any `forward` that it calls"
        )
    return observations.new_zeros((observations.shape[0], HOUSE_SIZE), dtype=torch.int8)
