"""`board` with a GRU, to show what a memory costs."""

from torch import Tensor, nn

from katan_agents.networks.board import BoardNetwork
from katan_agents.nn import Output


class RememberingBoard(BoardNetwork):
    memory_size = 64

    def __init__(self) -> None:
        super().__init__()
        self.cell, self.recall = nn.GRUCell(128, 64), nn.Linear(64, 128, bias=False)

    def forward(  # type: ignore[override]
        self, observations: Tensor, action_masks: Tensor, memory: Tensor, house: Tensor
    ) -> Output:
        output = super().forward(observations, action_masks, shift=self.recall(memory), house=house)
        return output._replace(memory=self.cell(output.hidden, memory))
