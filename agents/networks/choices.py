"""From logits to a choice among the legal actions, and back to its probability and gradient.

Few of the 374 ids are legal. On the CPU, kernels visit only those. Other devices are quicker to
take all of them, in torch.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from katan_env.internal.engine import ACTIONS, compiled, kernel, pop, zeros
from katan_env.support.arrays import Array

from .rows import MASK_WORDS, as_records, draws_in, masks_in

NO_CHOICE = -1  # where the logits are not numbers
_ILLEGAL = -1e9  # not infinite, since a chance of 0 times an infinite logarithm is not a number


def masked(logits: Tensor, rows: Tensor) -> Tensor:
    return torch.where(masks_in(rows), logits.float(), _ILLEGAL)


def log_policy(logits: Tensor, rows: Tensor) -> Tensor:
    legal = torch.where(masks_in(rows), logits.float(), -torch.inf)
    return legal.log_softmax(dim=1).clamp(min=_ILLEGAL)


def draw(logits: Tensor, rows: Tensor, temperature: float) -> tuple[Tensor, Tensor]:
    """An action for each row, and the log of its probability at that temperature."""
    if not logits.is_cpu:
        return draw_densely(logits, rows, temperature)
    actions, log_probs = np.empty(len(rows), np.int64), np.empty(len(rows), np.float32)
    _draw(_floats(logits), _words(rows), as_records(rows), temperature, actions, log_probs)
    return torch.from_numpy(actions), torch.from_numpy(log_probs)


def draw_densely(logits: Tensor, rows: Tensor, temperature: float) -> tuple[Tensor, Tensor]:
    log_probs = log_policy(logits.float() / (temperature or 1), rows)
    merit = chances = log_probs.exp()
    if temperature:  # the first to pass the draw; or the likeliest, if rounding leaves none
        has_passed = (chances.cumsum(dim=1) > draws_in(rows)) & (chances > 0)
        merit = torch.where(has_passed, 2.0, chances)
    actions = merit.argmax(dim=1)
    chosen = log_probs.gather(1, actions[:, None])[:, 0]
    return torch.where(chosen.isnan(), NO_CHOICE, actions), chosen


def evaluate_choices(logits: Tensor, rows: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
    """The log probability of each row's action, and the entropy of its policy."""
    if not logits.is_cpu:
        return evaluate_densely(logits, rows, actions)
    log_probs, entropies = _Evaluated.apply(logits, rows, actions)
    return log_probs, entropies


def evaluate_densely(logits: Tensor, rows: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
    log_probs = log_policy(logits, rows)
    entropies = -(log_probs.exp() * log_probs).sum(dim=1)
    return log_probs.gather(1, actions[:, None])[:, 0], entropies


def _floats(tensor: Tensor) -> Array:
    return tensor.detach().float().numpy()


def _words(rows: Tensor) -> Array:
    return rows.numpy().view(np.int64)


class _Evaluated(torch.autograd.Function):
    """The forward pass lists the legal ids and their log probabilities, for the backward pass."""

    @staticmethod
    def forward(context: Any, logits: Tensor, rows: Tensor, actions: Tensor) -> tuple[Tensor, ...]:
        found, ends = np.empty((2, len(rows)), np.float32), np.empty(len(rows), np.int64)
        ids, logs = (np.empty(logits.numel(), kind) for kind in (np.int16, np.float32))
        _evaluate(_floats(logits), _words(rows), actions.numpy(), ids, logs, ends, found)
        context.arrays = actions.numpy(), ids, logs, ends, found
        return torch.tensor(found[0]), torch.tensor(found[1])

    @staticmethod
    def backward(context: Any, by_log_prob: Tensor, by_entropy: Tensor) -> tuple[Any, ...]:
        actions, ids, logs, ends, found = context.arrays
        pulls = _floats(by_log_prob.contiguous()), _floats(by_entropy.contiguous())
        gradients = np.empty((len(actions), ACTIONS), np.float32)
        _differentiate(actions, ids, logs, ends, found, *pulls, gradients)
        return torch.from_numpy(gradients), None, None


@compiled
def list_legal(words: Array, ids: Array) -> int:
    count = 0
    for word in range(MASK_WORDS):
        bits = words[word]
        while bits:
            place, bits = pop(bits)
            ids[count] = 8 * word + place // 8
            count += 1
    return count


@compiled
def likeliest(logits: Array, ids: Array, count: int) -> int:
    best = ids[0] + 0
    for index in range(1, count):
        best = ids[index] + 0 if logits[ids[index]] > logits[best] else best
    return best


@kernel
def _draw(
    logits: Array, words: Array, rows: Array, temperature: float, actions: Array, log_probs: Array
) -> None:
    ids, odds = zeros(ACTIONS, np.int64), zeros(ACTIONS, np.float32)
    scale = np.float32(1 / max(temperature, 1e-30) if temperature else 1)
    for row in range(len(logits)):
        count, mass = list_legal(words[row], ids), 0.0
        action = likeliest(logits[row], ids, count)
        top = logits[row, action]
        for index in range(count):
            odds[index] = np.exp((logits[row, ids[index]] - top) * scale)
            mass += odds[index]
        left = rows[row].draw * mass
        for index in range(count if temperature else 0):
            left -= odds[index]
            if left < 0:
                action = ids[index]
                break
        actions[row] = action if mass > 0 else NO_CHOICE
        log_probs[row] = (logits[row, action] - top) * scale - np.log(mass)


@kernel
def _evaluate(
    logits: Array, words: Array, actions: Array, ids: Array, logs: Array, ends: Array, found: Array
) -> None:
    """`ids` and `logs` get the rows end to end. `found` gets `log_prob` and the entropies."""
    start = 0
    for row in range(len(logits)):
        stop = ends[row] = start + list_legal(words[row], ids[start:])
        top, mass, moment = logits[row, likeliest(logits[row], ids[start:], stop - start)], 0.0, 0.0
        for index in range(start, stop):
            below = logs[index] = logits[row, ids[index]] - top
            odds = np.exp(below)
            mass, moment = mass + odds, moment + (odds * below if odds else 0.0)
        log_mass = np.log(np.float32(mass))
        for index in range(start, stop):
            logs[index] -= log_mass
        found[0, row] = logits[row, actions[row]] - top - log_mass
        found[1, row], start = log_mass - moment / mass, stop


@kernel
def _differentiate(
    actions: Array,
    ids: Array,
    logs: Array,
    ends: Array,
    found: Array,
    by_log_prob: Array,
    by_entropy: Array,
    gradients: Array,
) -> None:
    for row in range(len(actions)):
        for action in range(ACTIONS):
            gradients[row, action] = 0
        for index in range(ends[row - 1] if row else 0, ends[row]):
            if logs[index] > -60:  # smaller chances would become denormal numbers, which are slow
                pull = by_log_prob[row] + by_entropy[row] * (logs[index] + found[1, row])
                gradients[row, ids[index]] = -np.exp(logs[index]) * pull
        gradients[row, actions[row]] += by_log_prob[row]
