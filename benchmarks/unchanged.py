"""The control for a scorer that plays in torch: it adds nothing. From this folder:

katan train --network unchanged:InTorch --init champion
"""

from torch import Tensor

from katan_agents.nn import Output, Scorer


class InTorch(Scorer):
    def forward(  # type: ignore[override]
        self, observations: Tensor, action_masks: Tensor, house: Tensor
    ) -> Output:
        """Any `forward` of its own keeps a scorer out of compiled code."""
        return super().forward(observations, action_masks, house=house)
