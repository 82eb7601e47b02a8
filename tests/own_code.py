"""Networks and rewards as a user would write them."""

import threading

import numpy as np
import torch
from torch import nn

from katan_agents.nn import Network, Output, Scorer
from katan_env import actions, observation


class Small(Network):
    def __init__(self, width=8, note=None):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(observation.SIZE, width), nn.ReLU())
        self.policy, self.value = nn.Linear(width, actions.SIZE), nn.Linear(width, 1)

    def forward(self, observations, action_masks):
        hidden = self.body(observation.scaled(observations))
        return self.policy(hidden), self.value(hidden)[:, 0]


class Same(Scorer):
    pass


class EveryLayer(Network):
    def __init__(self):
        super().__init__()
        self.numbers, self.unused = nn.Embedding(13, 8), nn.Linear(3, 3)
        self.attention = nn.MultiheadAttention(8, 2, batch_first=True)
        self.register_buffer("causal", torch.full((19, 19), -torch.inf).triu(1))
        self.convolution = nn.Sequential(nn.Conv1d(8, 4, 3), nn.BatchNorm1d(4), nn.Dropout(0.2))
        self.head, self.scale = nn.LazyLinear(actions.SIZE + 1), nn.Parameter(torch.tensor(1.0))
        self.unused.bias.requires_grad_(False)

    def forward(self, observations, action_masks):
        hexes = self.numbers(
            observation.tensors(observations).hexes[..., observation.Hex.NUMBER].long()
        )
        hexes = self.attention(hexes, hexes, hexes, attn_mask=self.causal)[0]
        outputs = self.scale * self.head(self.convolution(hexes.transpose(1, 2)).flatten(1))
        return outputs[:, 1:].masked_fill(~action_masks, -torch.inf), outputs[:, 0]


class ColumnOfValues(Small):
    def forward(self, observations, action_masks):
        logits, values = super().forward(observations, action_masks)
        return logits, values[:, None]


class ForgetsToConvert(Small):
    def forward(self, observations, action_masks):
        return self.policy(self.body(observations)), None


def seat_0_is_paid_for_seat_1s_moves(step):
    return np.outer(step.actors == 1, [1, 0])


def cards_pay(step):
    return step.rewards + (
        step.after.knights
        + step.after.development_cards
        - step.before.knights
        - step.before.development_cards
    ).clip(0)


def wrong_shape(step):
    return step.rewards[:, 0]


CONSTANT = 1.0


class Locked:
    """A number that cannot be pickled."""

    def __init__(self):
        self.lock = threading.Lock()

    def __float__(self):
        return 2.0


class ConstantLoss(Small):
    factor = 1.0

    def losses(self, output, truth):
        return {"constant": 0 * output.values + self.factor * float(CONSTANT)}


class Recalling(Network):
    """It reads only the dice and the phase, so whatever else it knows, it has remembered."""

    memory_size = 16

    def __init__(self):
        super().__init__()
        self.cell, self.head = nn.GRUCell(observation.Turn.DICE + 1, 16), nn.Linear(16, 3)
        self.is_even = nn.Buffer(torch.arange(actions.SIZE) % 2 == 0, persistent=False)

    def forward(self, observations, action_masks, memory):
        turn = observation.tensors(observation.scaled(observations)).turn
        memory = self.cell(turn[:, : observation.Turn.DICE + 1], memory)
        even, odd, value = self.head(memory).split(1, dim=1)
        return Output(torch.where(self.is_even, even, odd), value[:, 0], memory=memory)


class Forecasting(Recalling):
    """Its chance of winning rests on its memory."""

    def forward(self, observations, action_masks, memory):
        output = super().forward(observations, action_masks, memory)
        return output._replace(win_logits=output.memory[:, :4])


class FirstAction:
    def __init__(self, fails=False):
        self.fails = fails

    def act(self, observation):
        assert not self.fails, "out of order"
        return int(observation["action_mask"].argmax())
