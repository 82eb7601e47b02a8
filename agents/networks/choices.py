"""From logits to a choice among the legal actions, and back to its probability and gradient.

Few of the 374 ids are legal. On the CPU, kernels visit only those. Other devices are quicker to
take all of them, in torch.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from katan_env.internal.compiler import compiled, kernel, pop, zeros
from katan_env.internal.engine import ACTIONS
from katan_env.support import Array

from .rows import MASK_WORDS, as_records, field_in, masks_in

NO_CHOICE = -1  # where the logits are not numbers
_LEAST_LOGIT = -60.0  # below the likeliest
_ILLEGAL = -1e9  # not infinite, since a chance of 0 times an infinite logarithm is not a number

# The actions; the legal ids of all rows, end to end; where each row ends among those; and the
# slopes of its log probability and its entropy, by the logit of each.
_Lists = tuple[Array, Array, Array, Array]


def masked(logits: Tensor, rows: Tensor, illegal: float = _ILLEGAL) -> Tensor:
    return torch.where(masks_in(rows), logits.float(), illegal)


def log_policy(logits: Tensor, rows: Tensor) -> Tensor:
    return masked(logits, rows, -torch.inf).log_softmax(dim=1).clamp(min=_ILLEGAL)


def draw(logits: Tensor, rows: Tensor, temperature: float) -> tuple[Tensor, ...]:
    """An action for each row, and the log probabilities of it and the likeliest, when so warm."""
    if not logits.is_cpu:
        return draw_densely(logits, rows, temperature)
    actions, log_probs = np.empty(len(rows), np.int64), np.empty((2, len(rows)), np.float32)
    _draw(_floats(logits), _words(rows), as_records(rows), temperature, actions, log_probs)
    return tuple(map(torch.from_numpy, (actions, *log_probs)))


def draw_densely(logits: Tensor, rows: Tensor, temperature: float) -> tuple[Tensor, ...]:
    log_probs = log_policy(logits.float() / (temperature or 1), rows)
    merit = chances = log_probs.exp()
    if temperature:  # the first to pass the draw; or the likeliest, if rounding leaves none
        has_passed = (chances.cumsum(dim=1) > field_in(rows, "draw")) & (chances > 0)
        merit = torch.where(has_passed, 2.0, chances)
    actions = merit.argmax(dim=1)
    chosen = log_probs.gather(1, actions[:, None])[:, 0]
    return torch.where(chosen.isnan(), NO_CHOICE, actions), chosen, log_probs.amax(dim=1)


def evaluate_choices(logits: Tensor, rows: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
    """The log probability of each row's action, and the entropy of its policy."""
    if not logits.is_cpu:
        return evaluate_densely(logits, rows, actions)
    return _Evaluated.apply(logits, rows, actions)


def evaluate_densely(logits: Tensor, rows: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
    log_probs = log_policy(logits, rows)
    entropies = -(log_probs.exp() * log_probs).sum(dim=1)
    return log_probs.gather(1, actions[:, None])[:, 0], entropies


def _floats(tensor: Tensor) -> Array:
    return tensor.detach().float().numpy()


def _words(rows: Tensor) -> Array:
    return rows.numpy().view(np.int64)


class _Evaluated(torch.autograd.Function):
    """The forward pass lists the legal ids and their slopes, and the backward pass uses that."""

    @staticmethod
    def forward(context: Any, logits: Tensor, rows: Tensor, actions: Tensor) -> tuple[Tensor, ...]:
        ends, ids = np.empty(len(rows), np.int64), np.empty(logits.numel(), np.int16)
        slopes = np.empty((2, logits.numel()), np.float32)
        log_prob, entropy = (np.empty(len(rows), np.float32) for _ in range(2))
        context.lists = actions.numpy(), ids, ends, slopes
        _evaluate(_floats(logits), _words(rows), context.lists, log_prob, entropy)
        return torch.from_numpy(log_prob), torch.from_numpy(entropy)

    @staticmethod
    def backward(context: Any, by_log_prob: Tensor, by_entropy: Tensor) -> tuple[Any, ...]:
        gradients = np.empty((len(by_entropy), ACTIONS), np.float32)
        pulls = _floats(by_log_prob.contiguous()), _floats(by_entropy.contiguous())
        _differentiate(context.lists, *pulls, gradients)
        return torch.from_numpy(gradients), None, None


@compiled
def list_legal(logits: Array, words: Array, ids: Array, legal: Array) -> tuple[int, int]:
    """Their ids and their logits. Returns how many there are, and the place of the likeliest."""
    count, best, top = 0, 0, np.float32(-np.inf)
    for word in range(MASK_WORDS):
        bits = words[word]
        while bits:
            place, bits = pop(bits)
            ids[count] = action = 8 * word + place // 8
            legal[count] = logit = logits[action]
            best, top = count if logit > top else best, max(top, logit)
            count += 1
    return count, best


@compiled
def exponentiate(logits: Array, odds: Array, count: int, top: float, scale: float) -> float:
    """Take `top` from the logits, scale them, and give each its odds. Returns the odds' sum.

    The library's `exp` takes one number at a time. This takes many: it is the 64th power of a
    series. It stops at e^-60, since smaller numbers become denormal further on, and slow.
    """
    one, mass = np.float32(1), np.float32(0)
    for index in range(count):
        below = (logits[index] - np.float32(top)) * np.float32(scale)
        logits[index] = below = np.float32(_LEAST_LOGIT) if below < _LEAST_LOGIT else below
        small, rest = below * np.float32(1 / 64), one
        for term in range(7, 1, -1):
            rest = one + rest * small * np.float32(1 / term)
        rest *= small  # the power less 1, which keeps its precision near 1
        for _ in range(3):
            rest *= rest + one + one
        power = rest + one
        for _ in range(3):
            power *= power
        odds[index] = power = np.float32(0) if below <= _LEAST_LOGIT else power
        mass += power
    return float(mass)


@kernel
def _draw(
    logits: Array, words: Array, rows: Array, temperature: float, actions: Array, log_probs: Array
) -> None:
    ids = zeros(ACTIONS, np.int16)
    legal, odds = zeros(ACTIONS, np.float32), zeros(ACTIONS, np.float32)
    scale = 1 / max(temperature, 1e-30) if temperature else 1.0
    for row in range(len(logits)):
        count, choice = list_legal(logits[row], words[row], ids, legal)
        mass = exponentiate(legal, odds, count, legal[choice] + 0.0, scale)
        left = rows[row].draw * mass
        for index in range(count if temperature else 0):
            left -= odds[index]
            if left < 0:
                choice = index
                break
        actions[row] = ids[choice] if mass > 0 else NO_CHOICE
        log_probs[1, row] = -np.log(np.float32(mass))
        log_probs[0, row] = legal[choice] + log_probs[1, row]


@kernel
def _evaluate(logits: Array, words: Array, lists: _Lists, log_prob: Array, entropy: Array) -> None:
    actions, ids, ends, slopes = lists
    start, legal, odds = 0, zeros(ACTIONS, np.float32), zeros(ACTIONS, np.float32)
    for row in range(len(logits)):
        count, best = list_legal(logits[row], words[row], ids[start:], legal)
        top, moment = legal[best], np.float32(0)
        mass = np.float32(exponentiate(legal, odds, count, top + 0.0, 1.0))
        for index in range(count):
            moment += odds[index] * legal[index]
        log_prob[row] = logits[row, actions[row]] - top - np.log(mass)
        entropy[row] = np.log(mass) - moment / mass
        of_log_prob, of_entropy = slopes[0, start:], slopes[1, start:]
        for index in range(count):
            of_log_prob[index] = -odds[index] / mass
            of_entropy[index] = -odds[index] / mass * (legal[index] - moment / mass)
        ends[row] = start = start + count


@kernel
def _differentiate(lists: _Lists, by_log_prob: Array, by_entropy: Array, gradients: Array) -> None:
    actions, ids, ends, slopes = lists
    for row in range(len(actions)):
        for action in range(ACTIONS):
            gradients[row, action] = 0
        for index in range(ends[row - 1] if row else 0, ends[row]):
            pull = slopes[0, index] * by_log_prob[row] + slopes[1, index] * by_entropy[row]
            gradients[row, ids[index]] = pull
        gradients[row, actions[row]] += by_log_prob[row]
