"""Checks that a network keeps the contract of network.py, each with a line that says how not."""

import copy
import functools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from katan_env import Game, Truth
from katan_env.internal.engine import ACTIONS, KIND_OF, MOST_EVENTS, SEATS
from katan_env.internal.games import cards_held, history_of, states_of
from katan_env.observation import Player, tensors
from katan_env.support import Array, KatanError, checks

from ..parallel.threads import one_torch_thread
from .network import Network, Output, events_read, has_hook
from .scorer.module import Scorer

# Checkpoints record their network's answers to the probes, so these must never change.
# The table size, the move from which to look, and the phase to look for.
_PROBES = (
    *((2, 0, "setup"), (3, 5, "setup-road"), (4, 60, "main"), (4, 120, "robber")),
    *((4, 150, "answer"), (4, 330, "main"), (3, 150, "main"), (2, 200, "main")),
)
READABLE = ("events", "features", "house")
_TOLERANCE = 2e-3  # above the rounding of other processors


@functools.cache
def probe_decisions(events: int = 0) -> tuple[Array, ...]:
    """A few fixed ones to try a network on: observations, masks, hidden cards, and events."""
    found = []
    for seed, (players, first, phase) in enumerate(_PROBES):
        game, move = Game(players, seed=seed, offers_per_turn=1), 0
        while True:
            seen = game.observe(game.actor or 0)
            legal = np.flatnonzero(seen["action_mask"])
            if move >= first and game.phase == phase and len(legal) > 1:
                break
            kinds = np.unique(KIND_OF[legal])
            alike = legal[KIND_OF[legal] == kinds[move * move // 7 % len(kinds)]]
            game.step(alike[move * 31 % len(alike)])
            move += 1
        held = cards_held(states_of(game), np.zeros(1, np.int64))[0]
        window = history_of(game).seen_by(game.actor or 0, events)
        found.append((seen["observation"], seen["action_mask"] != 0, held, window))
    return tuple(map(np.stack, zip(*found, strict=True)))


def as_output(returned: Any) -> Output:
    return returned if isinstance(returned, Output) else Output(*returned)


def _answer(network: Network, rows: Any = slice(None), memory: Any = None) -> Any:
    device = next(network.parameters(), torch.empty(0)).device
    inputs = (torch.tensor(each[rows], device=device) for each in probe_decisions()[:2])
    more = {} if memory is None else {"memory": memory}
    if length := events_read(network):
        more["events"] = torch.tensor(probe_decisions(length)[3][rows], device=device)
    return network(*inputs, **more)


def _truth() -> Truth:
    return Truth(*torch.tensor(probe_decisions()[2]).float().unbind(1))


@contextmanager
def blaming(method: str, inputs: str) -> Iterator[None]:
    """An error in a user's method becomes one line that names it."""
    try:
        yield
    except Exception as error:
        said = " ".join(str(error).split())
        raise KatanError(f"{method} failed on {inputs}: {type(error).__name__}: {said}") from error


def check_tensor(what: str, found: Any, shape: tuple[int, ...], used: Any = ...) -> None:
    if not (isinstance(found, Tensor) and found.is_floating_point()):
        kind = found.dtype if isinstance(found, Tensor) else type(found).__name__
        raise KatanError(f"{what} must be a tensor of floats with shape {shape}, not {kind}")
    if found.shape != shape:
        raise KatanError(
            f"for {shape[0]} observations, {what} must have shape {shape}, not {tuple(found.shape)}"
        )
    if not found[used].isfinite().all():
        raise KatanError(f"{what} must be finite numbers")


@torch.no_grad()
def check_outputs(network: Network, name: str) -> None:
    """This also gives lazy layers their sizes."""
    size = checks.integer(f"{name}.memory_size", network.memory_size, 0, 2**16)
    if not isinstance(network.reads, tuple | list):
        raise KatanError(f'{name}.reads must be a tuple, such as ("features",)')
    for each in network.reads:
        checks.one_of(f"input in {name}.reads:", each, READABLE)
    if "events" in network.reads:
        checks.integer(f"{name}.events_length", network.events_length, 1, MOST_EVENTS)
    observations, masks, *_ = probe_decisions()
    rows, forward = len(masks), f"{name}.forward"
    inputs = [f"int8 observations {observations.shape}", f"bool masks {masks.shape}"]
    with blaming(forward, ", ".join([*inputs, *["memory"] * (size > 0), *network.reads])):
        returned = _answer(network)
    if not isinstance(returned, tuple | list) or len(returned) not in (2, len(Output._fields)):
        kind = type(returned).__name__
        raise KatanError(f"{forward} must return an Output, or logits and values, not {kind}")
    output = as_output(returned)
    check_tensor(f"the logits of {forward}", output.logits, (rows, ACTIONS), torch.tensor(masks))
    check_tensor(f"the values of {forward}", output.values, (rows,))
    if output.win_logits is not None:
        is_seated = torch.tensor(tensors(observations).players[..., Player.PRESENT] > 0)
        check_tensor(f"the win_logits of {forward}", output.win_logits, (rows, SEATS), is_seated)
    if size:
        check_tensor(f"the memory of {forward}", output.memory, (rows, size))
    elif output.memory is not None:
        raise KatanError(f"{forward} returns a memory, so {name} must set memory_size")

    after = f"the output for {rows} observations, and their truth"
    if has_hook(network, "critic"):
        with blaming(f"{name}.critic", after):
            values = network.critic(output, _truth())
        check_tensor(f"the values of {name}.critic", values, (rows,))
    has_hook(network, "losses")  # a run tries it, along with the algorithm's


@torch.no_grad()
def gives_win_chances(network: Network) -> bool:
    return as_output(_answer(network)).win_logits is not None


def _bytes_saved(network: Network, rows: slice) -> int:
    """What these probes leave for the backward pass."""
    sizes = []
    with torch.autograd.graph.saved_tensors_hooks(
        lambda saved: sizes.append(saved.numel() * saved.element_size()), torch.as_tensor
    ):
        _answer(network, rows)
    return sum(sizes)


def bytes_saved_per_row(network: Network) -> int:
    return (_bytes_saved(network, slice(6)) - _bytes_saved(network, slice(2))) // 4


@torch.enable_grad()
def has_fixed_shapes(network: Network) -> bool:
    """Whether they depend only on the number of decisions, and not on the legal moves."""
    return _bytes_saved(network, slice(4)) == _bytes_saved(network, slice(4, 8))


def _answers(network: Network, rows: Any = slice(None)) -> Tensor:
    """By decision: the log probabilities of all ids, the value, and the chances of winning."""
    output = as_output(_answer(network, rows))
    if network.memory_size:
        output = as_output(_answer(network, rows, output.memory))
    observations, masks = (torch.tensor(each[rows]) for each in probe_decisions()[:2])
    logits = output.logits.cpu().float().masked_fill(~masks, -torch.inf)
    parts = [logits.log_softmax(1).clamp(min=-50), output.values.cpu().float()[:, None]]
    if output.win_logits is not None:
        is_empty = tensors(observations).players[..., Player.PRESENT] == 0
        parts.append(output.win_logits.cpu().float().masked_fill(is_empty, -torch.inf).softmax(1))
    return torch.cat(parts, dim=1)


@one_torch_thread()
def fingerprint(network: Network) -> list[list[float]]:
    """Its answers to the probes: of the log probabilities, the first and last of each kind."""
    modes = {module: module.training for module in network.modules()}
    try:
        with torch.no_grad(), torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            answers = _answers(network.eval()).double().numpy().round(5)
    finally:
        for module, mode in modes.items():
            module.training = mode
    found = []
    for row, mask in zip(answers, probe_decisions()[1], strict=True):
        legal = np.flatnonzero(mask)
        borders = np.diff(KIND_OF[legal], prepend=-1, append=-1) != 0
        found.append([*row[legal[borders[:-1] | borders[1:]]].tolist(), *row[ACTIONS:].tolist()])
    return found


def answers_as_recorded(network: Network, recorded: Any) -> bool:
    found = fingerprint(network)
    try:
        differing = sum(
            len(new) != len(old) or not np.allclose(new, old, _TOLERANCE, _TOLERANCE)
            for new, old in zip(found, recorded, strict=True)
        )
    except (TypeError, ValueError):
        return False
    # On another processor, one of our features may now and then round the other way.
    return differing <= (2 if "features" in network.reads or isinstance(network, Scorer) else 0)


@torch.no_grad()
def check_repeatable(network: Network, name: str) -> None:
    """A run plays a decision, and later learns from it in other company. Both must agree."""
    trial = copy.deepcopy(network)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        for parameter in trial.parameters():  # a layer that starts at zero would hide the rest
            if parameter.is_floating_point() and not parameter.any():
                parameter.normal_(std=0.05)
        generator, first = torch.get_rng_state(), _answers(trial)
        output = as_output(_answer(trial))
        for hook in ("critic", "losses"):
            if has_hook(trial, hook):
                with blaming(f"{name}.{hook}", "an output and its truth"):
                    getattr(trial, hook)(output, _truth())
        torch.set_rng_state(generator)
        if not first.allclose(_answers(trial), 1e-6, 1e-6, equal_nan=True):
            raise KatanError(
                f"{name}.forward answers from state that it keeps on itself, which would mix the "
                "seats and the games; set memory_size, take `memory`, and return the new one"
            )
        if not first.allclose(_answers(trial), 1e-6, 1e-6, equal_nan=True):
            raise KatanError(
                f"{name}.forward draws random numbers even in evaluation mode, so a run cannot "
                "tell how far it has moved; draw them only if self.training, as Dropout does"
            )
        # The first half stays as it was, in other company.
        half = len(first) // 2
        again = _answers(trial, np.arange(len(first)) % half)
        if not first[:half].allclose(again[:half], _TOLERANCE, _TOLERANCE, equal_nan=True):
            raise KatanError(
                f"{name}.forward's answer for one observation depends on the others in its batch; "
                "a batch norm needs its running statistics"
            )
