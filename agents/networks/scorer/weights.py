"""The network's shape, and its weights laid out for the compiled forward pass.

    seat features ─ seat ─┬─ summary ── outcome: a chance of winning and final points, per seat
    table features ─ table┘ └ pooled ┘ └─ context ─ query ─┐
    action features ─ action ──────────────────────────────┴─ judge ─ one logit per action

`seat` and `summary` are shared by all seats, and `action` and `judge` by all actions.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from katan_env.internal.engine import SEATS
from katan_env.support.arrays import Array

from ...features.schema import ACT_FEATURES, SEAT_FEATURES, TABLE_FEATURES, UNIT
from .layers import BLOCK

MAX_WIDTH = 512
JUDGE_WIDTH = BLOCK


def layer_shapes(width: int, head_width: int) -> dict[str, tuple[int, int]]:
    """Each layer's outputs and inputs."""
    half = width // 2
    return {
        "seat": (width, SEAT_FEATURES),
        "table": (width, TABLE_FEATURES),
        "summary": (half, width),
        "pooled": (half, width),
        "outcome": (2, half),
        "context": (width, width + SEATS * half),
        "query": (head_width + JUDGE_WIDTH, width),
        "action": (head_width, ACT_FEATURES),
        "judge": (JUDGE_WIDTH, head_width),
    }


BIASED = ("table", "pooled", "outcome", "context", "query", "judge")


def tensor_shapes(width: int, head_width: int) -> dict[str, tuple[int, ...]]:
    layers = layer_shapes(width, head_width)
    weights = {f"{name}.weight": shape for name, shape in layers.items()}
    return {**weights, **{f"{name}.bias": layers[name][:1] for name in BIASED}}


class Weights(NamedTuple):
    """Matrices have a row per input."""

    seat: Array
    table: Array
    summary: Array
    pooled: Array
    outcome: Array
    context: Array
    query: Array
    action: Array
    judge: Array
    table_bias: Array
    pooled_bias: Array
    outcome_bias: Array
    context_bias: Array
    query_bias: Array
    judge_bias: Array


def _aligned(values: Array) -> Array:
    """A float32 copy that starts on a cache line, so that no vector load straddles two."""
    spare = np.empty(values.size + 16, np.float32)
    start = -spare.ctypes.data % 64 // 4
    copy = spare[start : start + values.size].reshape(values.shape)
    copy[...] = values
    return copy


def arrange(tensors: Mapping[str, Array]) -> Weights:
    """From tensors named and shaped as in torch."""
    arrays = {f"{name}_bias": tensors[f"{name}.bias"] for name in BIASED}
    for name in set(Weights._fields) - set(arrays):
        reads_features = name in ("seat", "table", "action")
        arrays[name] = tensors[f"{name}.weight"].T / (UNIT if reads_features else 1)
    return Weights(**{name: _aligned(array) for name, array in arrays.items()})


def realign(weights: Weights) -> Weights:
    """Weights that were unpickled, and so may lie anywhere or be read-only."""
    return Weights(*map(_aligned, weights))
