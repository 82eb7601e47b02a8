"""A scorer that remembers. From this folder:

katan train --network memory:Remembering --init champion
"""

from torch import Tensor, nn

from katan_agents.nn import Output, Scorer


class Remembering(Scorer):
    memory_size = 64

    def __init__(self, **sizes: int) -> None:
        super().__init__(**sizes)
        self.cell = nn.GRUCell(self.width, self.memory_size)
        self.recall = nn.Linear(self.memory_size, self.width, bias=False)
        nn.init.zeros_(self.recall.weight)  # so that it starts out as the network it builds on

    def forward(  # type: ignore[override]
        self, observations: Tensor, action_masks: Tensor, memory: Tensor, house: Tensor
    ) -> Output:
        output = super().forward(observations, action_masks, shift=self.recall(memory), house=house)
        return output._replace(memory=self.cell(output.hidden, memory))
