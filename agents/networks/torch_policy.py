"""Any `Network` in training. Its rollout stays on its device."""

from collections.abc import Iterable, Mapping

import numpy as np
import torch
from torch import Tensor

from katan_env import GameBatch
from katan_env.internal.engine import SEATS
from katan_env.internal.games import arrays_of, cards_held
from katan_env.support import Array

from . import rows as packed
from .agent import Computing
from .choices import evaluate_choices, masked
from .contract import bytes_saved_per_row
from .modules import buffers_of
from .network import Network, Output, has_hook
from .policy import Decisions, Evaluation, Policy
from .torch_agent import Choice, TorchAgent, TorchSeats, settle

# For one pass in learning: the bytes, and the rows.
_ROOM_ON_A_CORE, _ROOM_ON_A_DEVICE = (2**27, 2304), (2**31, 2**14 + 2**11)


class TorchPolicy(TorchAgent, Policy):
    plays_on_device = True

    def __init__(self, network: Network, seed: int, computing: Computing) -> None:
        super().__init__(network, seed, 1.0, computing)
        self._has_critic, self._has_losses = (has_hook(network, it) for it in ("critic", "losses"))

    def rows_in_a_pass(self) -> int:
        """As many as leave a modest load for the backward pass. Each call has a fixed cost."""
        room, most = _ROOM_ON_A_CORE if self.device.type == "cpu" else _ROOM_ON_A_DEVICE
        return int(np.clip(room // max(bytes_saved_per_row(self._network), 1), 64, most))

    def actor(self, batch: GameBatch, steps: int) -> "_Actor":
        return _Actor(self, batch, steps)

    def _values(self, output: Output, rows: Tensor) -> Tensor:
        critic = self._has_critic and self._network.critic
        values = critic(output, packed.truth_in(rows)) if critic else output.values
        return values.float().reshape(len(rows))  # `squeeze()` leaves a single row no axis

    @torch.no_grad()
    def decide(self, rows: Tensor, memory: Tensor | None) -> Choice:
        choice = super().decide(rows, memory)
        values = self._values(choice.output, rows)
        return choice._replace(output=choice.output._replace(values=values))

    def evaluate_actions(self, decisions: Mapping[str, Tensor]) -> Evaluation:
        rows, actions = decisions["rows"], decisions["actions"]
        output = self.output(rows, decisions.get("memory"))
        log_prob, entropy = evaluate_choices(output.logits, rows, actions)
        return Evaluation(
            log_prob,
            entropy,
            self._values(output, rows),
            output.win_logits,
            output.hidden,
            lambda: masked(output.logits, rows),
            lambda: self._network.losses(output, packed.truth_in(rows)) if self._has_losses else {},
            output.memory,
        )

    @torch.no_grad()
    def update_statistics(self, decisions: Iterable[Mapping[str, Tensor]]) -> None:
        if not (buffers := buffers_of(self._network)):
            return
        for name in buffers:
            self._network.get_submodule(name.rpartition(".")[0]).training = True
        try:
            for each in decisions:
                if len(each["rows"]) > 1:  # a norm can take no statistics of a single decision
                    self.output(each["rows"], each.get("memory"))
        finally:
            settle(self._network)


class _Actor(TorchSeats):
    def __init__(self, policy: TorchPolicy, batch: GameBatch, steps: int) -> None:
        super().__init__(policy, batch)
        columns = {
            "rows": (np.int8, policy.row_size),
            "actions": (np.int64,),
            **dict.fromkeys(("log_prob", "best_log_prob", "values"), (np.float32,)),
            **({"win_logits": (np.float32, SEATS)} if policy.has_win_chances else {}),
            **({"memory": (np.float32, policy.memory_size)} if policy.memory_size else {}),
        }
        # NumPy asks for large pages, which makes it quicker to gather rows at random.
        self._kept = {
            name: torch.from_numpy(np.zeros((len(batch) * steps, *shape), dtype)).to(policy.device)
            for name, (dtype, *shape) in columns.items()
        }
        self._games, self.count = np.empty(len(batch) * steps, np.int64), 0

    def begin(self) -> None:
        self.count = 0

    def choose(self, games: Array, actions: Array) -> None:
        new = slice(self.count, self.count + len(games))
        place = self._kept["rows"][new]
        on_host = place if place.is_cpu else self._staging[: len(games)]
        packed.as_records(on_host)["truth"] = cards_held(arrays_of(self._batch).states, games)
        rows, choice = self._step(games, on_host)
        made = {**choice.output._asdict(), **choice._asdict(), "rows": rows}
        for name, kept in self._kept.items():
            if made[name] is not place:
                kept[new] = made[name]
        self._games[new], self.count = games, new.stop
        actions[games] = self._agent.actions_of(choice)

    def decisions(self) -> Decisions:
        kept = {name: tensor[: self.count] for name, tensor in self._kept.items()}
        if "win_logits" in kept:
            kept["win_chances"] = kept.pop("win_logits").softmax(dim=1)
        columns = {
            name: each if name in ("rows", "memory") and not each.is_cpu else each.cpu().numpy()
            for name, each in kept.items()
        }
        return Decisions(columns | {"games": self._games[: self.count]}, {})
