"""A network that any release can train."""

from torch import Tensor, nn

from katan_agents.nn import Network


class Tiny(Network):
    """It computes next to nothing, so it shows the trainer's own cost."""

    def __init__(self) -> None:
        super().__init__()
        self.body, self.out = nn.Linear(83, 8), nn.Linear(8, 375)

    def forward(self, observations: Tensor, action_masks: Tensor) -> tuple[Tensor, Tensor]:
        out = self.out(self.body(observations[:, -83:].float() / 8).relu())
        return out[:, :374], out[:, 374]
