"""What the trainer asks of an algorithm, and what it gives it: a rollout, and then batches."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from katan_env import Truth
from katan_env.support import Array, KatanError, WrongType, checks

from ..agent import Agent
from ..networks import rows as packed
from ..networks.agent import Computing
from ..networks.modules import note_attributes
from ..networks.network import Network
from ..networks.policy import Decisions, Evaluation, joined
from ..networks.torch_agent import TorchPolicy, settle
from ..returns import Chains, lambda_returns

_ROWS_IN_A_PASS = 2048
# These are taken out of the packed rows only when an algorithm first asks for them.
_SEEN = {
    "observations": packed.observations_in,
    "action_masks": packed.masks_in,
    "house": packed.houses_in,
    "events": packed.events_in,
    "forced": lambda rows: packed.field_in(rows, "is_forced")[:, 0].clone(),
}
_METHODS = {"targets": ["rollout"], "loss": ["output", "batch"], "should_stop": ["metrics"]}


class Rollout:
    """One learner's N decisions in the order made, as NumPy arrays with a row for each."""

    observations: Array
    """int8 (N, 1227)."""
    action_masks: Array
    """bool (N, 374)."""
    house: Array
    """int8 (N, 64): the house rules."""
    events: Array
    """int8 (N, length, 16), with as many as the network reads."""
    forced: Array
    """Whether the seat waited or had only one move, as happens if the network `judges_waiting`."""
    actions: Array
    """The action ids."""
    log_prob: Array
    """Of the move that was made."""
    best_log_prob: Array
    """Of the likeliest move."""
    values: Array
    """The network's, when it decided."""
    rewards: Array
    """What the seat was paid from this decision until its next, or until the game's end."""
    next: Array
    """The row of the same seat's next decision in this game, or -1."""
    terminated: Array
    """Whether the game was won first."""
    truncated: Array
    """Whether the rollout, or a game that nobody won, ended first. Such a row is not learned
    from. It is there so that the rows before it can bootstrap from its own value."""
    luck: Array
    """What dice and deck added to the return meanwhile: a control variate, to subtract from
    `rewards`. It is zero unless the network gives win chances and `subtract_luck` is on."""
    episodes: Array
    """A number for each seat of each game, which it keeps from one rollout to the next."""
    progress: float
    """The share of the run that is done."""

    def __init__(
        self, decisions: Decisions, chains: Chains, rewards: Array, luck: Array, progress: float
    ) -> None:
        self._decisions, self._metrics = decisions, dict[str, float]()
        for name in ("actions", "log_prob", "best_log_prob", "values"):
            setattr(self, name, decisions.columns[name].copy())
        self.next, self.terminated = chains.next.copy(), chains.terminated.copy()
        self.truncated, self.episodes = chains.truncated, chains.episodes
        self.rewards, self.luck, self.progress = rewards, luck, progress

    def __len__(self) -> int:
        return len(self.actions)

    def __getattr__(self, name: str) -> Array:
        if name not in _SEEN:
            raise AttributeError(f"the rollout has no {name}")
        found = _SEEN[name](torch.as_tensor(self._decisions.columns["rows"]))
        return vars(self).setdefault(name, found.cpu().numpy())

    def lambda_returns(self, rewards: Any, values: Any, decay: Any, gamma: float = 1.0) -> Array:
        """TD(λ) returns (N,) along `next`. `decay` is λ, or a λ for each row, as in Retrace."""
        rewards, values = self._by_row("rewards", rewards), self._by_row("values", values)
        decay = self._by_row("decay", decay)
        return lambda_returns(self.next, self.terminated, rewards, values, decay, gamma)

    def _by_row(self, name: str, given: Any) -> Array:
        if (array := checks.as_array(name, given)).shape not in ((), (len(self),)):
            raise KatanError(f"{name} must have shape ({len(self)},), not {array.shape}")
        return np.broadcast_to(array, len(self))

    @torch.no_grad()
    def evaluate(self, network: Network, rows: Any = slice(None)) -> Evaluation:
        """What another network makes of these decisions, without gradients, on its own device.

        One with a memory is given the learner's.
        """
        if not isinstance(network, Network):
            raise WrongType(f"evaluate takes a Network, not {checks.brief(network)}")
        kept = self._decisions.columns
        names = ["rows", "actions", *["memory"] * bool(network.memory_size)]
        if network.memory_size not in (0, np.shape(kept.get("memory", [[]]))[1]):
            raise KatanError("a network with a memory needs a learner with one of the same size")
        device = next(network.parameters()).device
        policy = TorchPolicy(network, 0, Computing(str(device)))
        if policy.row_size > kept["rows"].shape[1]:
            raise KatanError("a network that reads events needs a learner that reads as many")
        columns = (torch.as_tensor(kept[name][rows], device=device) for name in names)
        passes = zip(*(each.split(_ROWS_IN_A_PASS) for each in columns), strict=True)
        named = (dict(zip(names, each, strict=True)) for each in passes)
        return joined([policy.evaluate_actions(each) for each in named])

    def log(self, name: str, value: float) -> None:
        """Log a number as train/NAME."""
        self._metrics[name] = float(value)


class Batch:
    """B decisions as tensors on the run's device. Each target is an attribute too."""

    observations: Tensor
    """int8 (B, 1227)."""
    action_masks: Tensor
    """bool (B, 374)."""
    house: Tensor
    """int8 (B, 64)."""
    events: Tensor
    """int8 (B, length, 16)."""
    truth: Truth
    """Every seat's hidden cards, as `Network.critic` gets them."""
    actions: Tensor
    """(B,): the action ids."""
    old_log_prob: Tensor
    """(B,): of those, when they were played."""
    wins: Tensor
    """(B, 4), if the network gives win chances: λ-returns of who won, to train those."""
    progress: Tensor
    """(): the share of the run that is done."""

    def __init__(self, tensors: Mapping[str, Tensor]) -> None:
        self._rows, self._metrics = tensors["rows"], dict[str, Tensor]()
        self.actions, self.old_log_prob = tensors["actions"], tensors["log_prob"]
        self.progress = tensors["progress"]
        for name, tensor in tensors.items():
            if name.startswith(TARGET):
                setattr(self, name.removeprefix(TARGET), tensor)

    def __len__(self) -> int:
        return len(self._rows)

    def __getattr__(self, name: str) -> Any:
        if not (unpack := packed.truth_in if name == "truth" else _SEEN.get(name)):
            raise AttributeError(f"the batch has no {name}: `targets` must return it")
        return vars(self).setdefault(name, unpack(self._rows))

    def log(self, name: str, values: Tensor) -> None:
        """Log the mean of a tensor of shape (B,), as train/NAME. It is no part of the loss."""
        self._metrics[name] = values


TARGET = "target/"  # before its name, among the columns of the decisions
NOT_FOR_TARGETS = {*dir(Batch), *Batch.__annotations__, "_rows", "_metrics"} - {"wins"}


class Algorithm(torch.nn.Module):
    """How a network learns from its games: `train.py --algorithm module:Class`.

    The constructor takes keyword arguments that JSON can hold, and can already use the three
    attributes below. Each process has a copy. A run saves the first one's modules, buffers and
    plain values. A `Network` that it holds is frozen, and its other parameters are trained.
    """

    network: Network
    """The one that learns."""
    config: Any
    """The run's `TrainConfig`, with every default filled in."""
    load: Callable[[str], Agent]
    """As `katan_agents.load`, but seeded, and the run keeps the agent's weights."""

    defaults: ClassVar[Mapping[str, Any]] = {"keep_share": 1.0}
    """Its own for any of games, rollout_steps, minibatch, keep_share, learning_rate and entropy."""

    def targets(self, rollout: Rollout) -> dict[str, Any]:
        """Once for each rollout: arrays with a row for each decision, which `batch` then has.

        A costly one may be a function instead, from the indices of the rows that are learned from
        to their values. With a target "advantages", `keep_share` prefers the large ones.
        """
        return {}

    def loss(self, output: Evaluation, batch: Batch) -> dict[str, Tensor]:
        """Tensors of shape (B,), which are summed, and logged as train/NAME."""
        return {}

    def should_stop(self, metrics: Mapping[str, Tensor]) -> bool:
        """After each gradient step, given its means: whether to skip the rest of this rollout's."""
        return False


def make_algorithm(
    kind: type[Algorithm], network: Network, config: Any, load: Callable[[str], Agent], device: str
) -> Algorithm:
    name, algorithm = kind.__name__, kind.__new__(kind)
    # Past torch's `__setattr__`, which would make the network one of the algorithm's own.
    vars(algorithm).update(network=network, config=config, load=load)
    try:
        kind.__init__(algorithm, **config.algorithm_args)
        algorithm.to(device)
    except (TypeError, ValueError, AttributeError) as error:
        raise KatanError(f"cannot make {name} with {config.algorithm_args}: {error}") from error
    for method, parameters in _METHODS.items():
        if not checks.accepts(getattr(algorithm, method), *parameters):
            raise WrongType(f"{name} must have {method}(self, {', '.join(parameters)})")
    for held in algorithm.modules():
        if isinstance(held, Network) and held is not network:
            held.requires_grad_(False)
    settle(algorithm)
    note_attributes(algorithm)
    return algorithm
