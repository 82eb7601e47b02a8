"""A scorer that also learns to guess its rivals' cards. From this folder:

katan train --network guess_cards:Guessing --init champion
"""

from torch import Tensor, nn

from katan_agents.nn import Output, Scorer
from katan_env import Truth


class Guessing(Scorer):
    def __init__(self, weight: float = 0.1, **sizes: int) -> None:
        super().__init__(**sizes)
        self.loss_weight, self.guess = weight, nn.Linear(self.width, 2 * 3 * 5)
        nn.init.zeros_(self.guess.weight)  # or its first errors would shake the layers below

    def losses(self, output: Output, truth: Truth) -> dict[str, Tensor]:
        """The log shows these as train/hands and train/cards. Seat 0 is the one that decides."""
        hands, cards = self.guess(output.hidden).unflatten(1, (2, 3, 5)).unbind(dim=1)
        return {
            "hands": self.loss_weight * (hands - truth.hands[:, 1:]).square().mean(dim=(1, 2)),
            "cards": self.loss_weight * (cards - truth.cards[:, 1:]).square().mean(dim=(1, 2)),
        }
