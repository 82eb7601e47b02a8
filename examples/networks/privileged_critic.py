"""A scorer whose critic sees every hand. From this folder:

katan train --network privileged_critic:AllSeeing --init champion
"""

import torch
from torch import Tensor, nn

from katan_agents.nn import Output, Scorer
from katan_env import Truth


class AllSeeing(Scorer):
    def __init__(self, **sizes: int) -> None:
        super().__init__(**sizes)
        self.look = nn.Linear(self.width + 2 * 4 * 5, 64)
        self.correction = nn.Linear(64, 1, bias=False)
        nn.init.zeros_(self.correction.weight)  # so that it starts from the network's own value

    def critic(self, output: Output, truth: Truth) -> Tensor:
        """The value that the seat can work out, corrected by what it cannot see."""
        seen = torch.cat([output.hidden, truth.hands.flatten(1) / 2, truth.cards.flatten(1)], dim=1)
        return output.values + self.correction(self.look(seen).relu())[:, 0]
