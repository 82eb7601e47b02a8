"""A scorer that reads what happened at the table, with a small transformer. From this folder:

katan train --network event_transformer:Watching --init champion
"""

import torch
from torch import Tensor, nn

from katan_agents.nn import Output, Scorer
from katan_env import Event


class EventTransformer(nn.Module):
    """From events (B, length, 16) to (B, width)."""

    def __init__(self, length: int, width: int = 32) -> None:
        super().__init__()
        self.names = [Event.KIND, Event.SEAT, Event.TARGET, Event.DICE, Event.CARD]
        self.embeddings = nn.ModuleList(nn.Embedding(name.high + 2, width) for name in self.names)
        self.cards, self.ages = nn.Linear(10, width), nn.Parameter(torch.zeros(length, width))
        self.layer = nn.TransformerEncoderLayer(width, 2, 2 * width, 0.0, batch_first=True)

    def forward(self, events: Tensor) -> Tensor:
        cards = torch.cat([events[..., Event.GAVE.span], events[..., Event.GOT.span]], dim=2)
        tokens = self.cards(cards.float()) + self.ages
        for name, embedding in zip(self.names, self.embeddings, strict=True):
            tokens = tokens + embedding(events[..., int(name)].long() + 1)  # no target is -1
        return self.layer(tokens).mean(dim=1)


class Watching(Scorer):
    reads = ("house", "events")
    events_length = 32

    def __init__(self, **sizes: int) -> None:
        super().__init__(**sizes)
        self.reader = EventTransformer(self.events_length)
        self.news = nn.Linear(32, self.width, bias=False)
        nn.init.zeros_(self.news.weight)  # so that it starts out as the network it builds on

    def forward(  # type: ignore[override]
        self, observations: Tensor, action_masks: Tensor, events: Tensor, house: Tensor
    ) -> Output:
        shift = self.news(self.reader(events))
        return super().forward(observations, action_masks, shift=shift, house=house)
