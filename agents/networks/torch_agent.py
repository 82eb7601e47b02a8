"""Any `Network` in play and in training, through torch.

A step is one copy to its device and back, and its rollout stays there.
"""

import functools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from katan_env import Event, GameBatch
from katan_env.internal.engine import ACTIONS, NO_ACTION, SEATS
from katan_env.internal.games import Seated, arrays_of, cards_held, keep_events
from katan_env.support import Array, KatanError

from . import rows as packed
from .agent import Analysis, Computing, Favourites, NetworkAgent, Seen, with_partners
from .architecture import Tensors
from .choices import NO_CHOICE, draw, evaluate_choices, log_policy, masked
from .contract import as_output, bytes_saved_per_row, gives_win_chances, has_fixed_shapes
from .devices import Passes, Replayed, has_float32_onednn, onednn_products
from .modules import buffers_of, load_tensors
from .network import Network, Output, events_read, has_hook
from .policy import Decisions, Evaluation, Policy

_ROWS_IN_A_PASS = 1024  # so that memory does not grow with the batch
_ROUND_ROWS = 32  # oneDNN gets only multiples of this, so that it meets few shapes
_EMPTY_SEAT = -1e4  # as a logit
# For one pass in learning: the bytes, and the rows.
_ROOM_ON_A_CORE, _ROOM_ON_A_DEVICE = (2**27, 2304), (2**31, 2**14 + 2**11)


class Choice(NamedTuple):
    actions: Tensor
    log_prob: Tensor
    best_log_prob: Tensor
    output: Output
    memory: Any  # that it chose with


def settle(network: nn.Module) -> None:
    """A network plays and learns in evaluation mode, so that both give the same answers."""
    for layer in network.modules():
        # cuDNN gives a recurrent layer no gradient in evaluation mode.
        vars(layer)["training"] = isinstance(layer, nn.RNNBase)
        if isinstance(layer, nn.RNNBase):
            layer.dropout = 0.0


class TorchAgent(NetworkAgent):
    is_compiled = False
    rows_at_once = 8192  # each call to torch has a fixed cost

    def __init__(
        self, network: Network, seed: int | None, temperature: float, computing: Computing
    ) -> None:
        super().__init__(seed, temperature)
        # Once it has freed a large block, glibc keeps a pass's memory for the next one.
        np.empty(31 * 2**20, np.uint8)
        self.device, self.__name__ = torch.device(computing.device), type(network).__name__
        self.memory_size, self.has_win_chances = network.memory_size, gives_win_chances(network)
        self.judges_waiting = network.judges_waiting
        self._network, self._forward = network.to(self.device), Passes(network, computing)
        self._computing, self.events_length = computing, events_read(network)
        self.row_size = packed.ROW.itemsize + self.events_length * Event.SIZE
        settle(network)

    @functools.cached_property
    def uses_onednn(self) -> bool:
        is_plain = self._computing == Computing()
        return is_plain and has_float32_onednn() and has_fixed_shapes(self._network)

    @property
    def network(self) -> Network:
        return self._network

    def load_weights(self, tensors: Tensors) -> None:
        load_tensors(self._network, tensors)

    def seated(self, batch: GameBatch) -> Seated:
        """It compiles its kernels now, or that time would count against its move timeout."""
        trial = GameBatch(2, seed=0, events=self.events_length)
        seen = Seen.at(trial, np.arange(2), self.events_length)
        for count in (1, 2):  # with events, only a single `ROW` is contiguous
            rows = torch.zeros((count, self.row_size), dtype=torch.int8)
            self.pack(seen, np.arange(count), rows, np.zeros(1, np.uint64))
            draw(torch.zeros((count, ACTIONS)), rows, 0.0)
        return TorchSeats(self, batch)

    def output(self, rows: Tensor, memory: Tensor | None) -> Output:
        """In float32. An empty seat has no chance, and a forced move leaves the memory alone."""
        more = {} if memory is None else {"memory": memory.clone()}
        if self._network.reads:
            more["house"] = packed.houses_in(rows)
        if self.events_length:
            more["events"] = packed.events_in(rows)[:, -self.events_length :].contiguous()
        inputs = packed.observations_in(rows), packed.masks_in(rows)
        output = as_output(self._forward(*inputs, **more))
        if self._forward.bfloat16:
            output = Output(*map(_widened, output))
        if output.win_logits is not None:
            wins = torch.where(rows[:, packed.SEATED] > 0, output.win_logits.float(), _EMPTY_SEAT)
            output = output._replace(win_logits=wins)
        if memory is not None:
            kept = torch.where(packed.field_in(rows, "is_forced"), memory, output.memory.float())
            output = output._replace(memory=kept)
        return output

    def pack(self, seen: Seen, games: Array, rows: Tensor, stream: Array | None = None) -> None:
        stream = self._stream if stream is None else stream
        packed.pack(*seen[:3], games, stream, packed.as_records(rows))
        if self.events_length:
            rows.numpy()[:, packed.ROW.itemsize :] = seen.events[games].reshape(len(games), -1)

    @torch.no_grad()
    def decide(self, rows: Tensor, memory: Tensor | None) -> Choice:
        with onednn_products(len(rows) % _ROUND_ROWS == 0 and self.uses_onednn):
            output = self.output(rows, memory)
        actions, log_prob, best_log_prob = draw(output.logits, rows, self._temperature)
        return Choice(actions, log_prob, best_log_prob, output, memory)

    def actions_of(self, choice: Choice) -> Array:
        """This is the one wait for the device in a step."""
        if (actions := choice.actions.cpu().numpy()).min() == NO_CHOICE:
            raise KatanError(f"the logits of {self.__name__}.forward must be finite numbers")
        return actions

    def _passes(
        self, seen: Seen, games: Array, memories: Array, stream: Array
    ) -> Iterator[tuple[slice, Tensor, Tensor | None]]:
        """Some of the games at a time: their places among `games`, their rows, their memories."""
        for start in range(0, len(games), _ROWS_IN_A_PASS):
            some = slice(start, start + _ROWS_IN_A_PASS)
            rows = torch.zeros((len(games[some]), self.row_size), dtype=torch.int8)
            self.pack(seen, games[some], rows, stream)
            memory = torch.from_numpy(memories[some]).to(self.device) if self.memory_size else None
            yield some, rows.to(self.device), memory

    def choose_with(self, seen: Seen, rows: Array, memories: Array, actions: Array) -> Array:
        after = memories.copy()
        for some, inputs, memory in self._passes(seen, rows, memories, self._stream):
            actions[rows[some]] = self.actions_of(choice := self.decide(inputs, memory))
            if memory is not None:
                after[some] = choice.output.memory.cpu().numpy()
        return after

    @torch.no_grad()
    def analyse_batch(
        self, observations: Array, action_masks: Array, house: Any = None, events: Any = None
    ) -> Analysis:
        """A player from `new_game` uses its memory, and leaves it as it is."""
        seen = self.seen(observations, action_masks, house, events, self.judges_waiting)
        _, masks, houses, _ = seen
        probabilities, chances = np.zeros(masks.shape), np.zeros((len(masks), SEATS), np.float32)
        games, memories = np.arange(len(masks)), self.memories(len(masks))
        for some, rows, memory in self._passes(seen, games, memories, self._stream.copy()):
            output = self.output(rows, memory)
            probabilities[some] = log_policy(output.logits, rows).cpu().double().exp().numpy()
            if self.has_win_chances:
                chances[some] = output.win_logits.softmax(dim=1).cpu().numpy()
        win_chances = with_partners(chances, houses) if self.has_win_chances else None
        return Analysis(probabilities * masks, win_chances)

    @torch.no_grad()
    def favourites(self, seen: Seen, rows: Array, memories: Array, count: int) -> Favourites:
        found = Favourites.blank(memories, count)
        for some, inputs, memory in self._passes(seen, rows, memories, self._stream.copy()):
            output = self.output(inputs, memory)
            legal = masked(output.logits, inputs, -torch.inf)
            logits, actions = (each.cpu().numpy() for each in legal.topk(count))
            found.win_chances[some] = output.win_logits.softmax(dim=1).cpu().numpy()
            if not (np.isfinite(logits[:, :1]).all() and np.isfinite(found.win_chances).all()):
                raise KatanError(f"the logits of {self.__name__}.forward must be finite numbers")
            found.plans[some, :, 0] = np.where(logits > -np.inf, actions, NO_ACTION)
            found.logits[some] = logits - logits[:, :1]
            if memory is not None:
                found.memories[some] = output.memory.cpu().numpy()
        return found


def _widened(part: Any) -> Any:
    return part.float() if isinstance(part, Tensor) and part.dtype == torch.bfloat16 else part


class TorchSeats:
    """A network at the tables of a batch, with a memory for each seat of each game."""

    def __init__(self, agent: TorchAgent, batch: GameBatch) -> None:
        self._agent, self._batch, device = agent, batch, agent.device
        keep_events(batch, agent.events_length)
        shape = len(batch), agent.row_size
        self._staging = torch.zeros(shape, dtype=torch.int8, pin_memory=device.type == "cuda")
        self._memory = torch.zeros((len(batch) * SEATS, agent.memory_size), device=device)
        self._is_new = np.zeros((len(batch), SEATS), bool)
        self._replayed = Replayed(self._decide, device, agent.network)

    def sit_down(self, games: Array, seats: Array) -> None:
        self._is_new[games, seats] = True

    def choose(self, games: Array, actions: Array) -> None:
        size = -(-len(games) // _ROUND_ROWS) * _ROUND_ROWS
        is_worth_it = 2 * _ROUND_ROWS < size <= len(self._staging) and not self._agent.temperature
        if is_worth_it and self._agent.uses_onednn:
            games = np.resize(games, size)  # a game that is there twice gets the same action twice
        actions[games] = self._agent.actions_of(self._step(games, self._staging[: len(games)])[1])

    def _step(self, games: Array, on_host: Tensor) -> tuple[Tensor, Choice]:
        """Also returns the rows, on the device."""
        agent, arrays = self._agent, arrays_of(self._batch)
        agent.pack(Seen.at(self._batch, games, agent.events_length), games, on_host)
        if agent.memory_size:
            records, seats = packed.as_records(on_host), arrays.actors[games]
            records["place"] = games * SEATS + seats
            records["is_new"], self._is_new[games, seats] = self._is_new[games, seats], False
        rows = on_host.to(agent.device, non_blocking=True)
        # Only a whole batch comes in the same shape each time.
        decide = self._replayed if len(games) == len(self._staging) else self._decide
        choice = decide({"rows": rows})
        if agent.memory_size:
            self._memory.index_copy_(0, packed.field_in(rows, "place")[:, 0], choice.output.memory)
        return rows, choice

    def _decide(self, inputs: Mapping[str, Tensor]) -> Choice:
        rows, memory = inputs["rows"], None
        if self._agent.memory_size:
            kept = self._memory[packed.field_in(rows, "place")[:, 0]]
            memory = torch.where(packed.field_in(rows, "is_new"), 0, kept)
        return self._agent.decide(rows, memory)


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
