"""A layer through which a network learns of the house rules."""

import torch
from torch import Tensor, nn

from katan_env.observation import HOUSE_SIZE


class HouseInput(nn.Linear):
    """From `house` to (B, outputs), to be added to any layer. Without house rules it gives zeros.

    It starts at zero, and stays so when weights that lack it are loaded. So adding one to a network
    changes neither its answers nor its checkpoints, until it has trained with house rules.
    """

    def __init__(self, outputs: int) -> None:
        super().__init__(HOUSE_SIZE, outputs, bias=False)

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.weight)

    def forward(self, house: Tensor) -> Tensor:
        # The root brings a deck of 36 near a flag of 1.
        return super().forward(house.to(self.weight.dtype).sqrt() / 2)


def no_house(observations: Tensor) -> Tensor:
    return observations.new_zeros((observations.shape[0], HOUSE_SIZE), dtype=torch.int8)
