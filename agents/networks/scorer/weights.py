"""The network's shape, and its weights laid out for the compiled forward pass.

    seat features ─ seat ─┬─ refine ─┬─ summary ── outcome: each seat's forecast
    table features ─ table┘          └ pooled ┘ └─ context ─ query ─┐
    action features ─ action ───────────────────────────────────────┴─ judge ─ a logit per action

`seat`, `refine` and `summary` are shared by all seats, and `action` and `judge` by all actions.
`refine` adds to its input, and version 1 does without it. `house_input` adds to `table`. Weights
that lack it are those of a network that has never met a house rule, where it would still be zero.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from katan_env.internal.engine import FORMER_HOUSE_SIZE, HOUSE_SIZE, SEATS, House
from katan_env.support import Array, KatanError, checks

from ...features.schema import FEATURES_VERSIONS, SEAT_FEATURES, UNIT, feature_counts
from .layers import BLOCK

MAX_WIDTH = 512
JUDGE_WIDTH = BLOCK
WIDTH_STEPS = {"width": 2 * BLOCK, "head_width": BLOCK}
BIASED = ("table", "pooled", "outcome", "context", "query", "judge")
HOUSE_WEIGHT = "house_input.weight"


class Shape(NamedTuple):
    features_version: int = 2
    width: int = 128
    head_width: int = 128

    @property
    def judges_waiting(self) -> bool:
        return self.features_version > 2

    def layers(self) -> dict[str, tuple[int, int]]:
        """Each layer's outputs and inputs."""
        seat, table, action = feature_counts(self.features_version)
        width, half = self.width, self.width // 2
        return {
            "seat": (width, seat),
            "table": (width, table),
            "summary": (half, width),
            "pooled": (half, width),
            "outcome": (2, half),
            "context": (width, width + SEATS * half),
            "query": (self.head_width + JUDGE_WIDTH, width),
            "action": (self.head_width, action),
            "judge": (JUDGE_WIDTH, self.head_width),
        } | ({"refine": (width, width)} if self.features_version > 1 else {})

    def tensors(self) -> dict[str, tuple[int, ...]]:
        layers = self.layers()
        weights = {f"{name}.weight": shape for name, shape in layers.items()}
        biases = {f"{name}.bias": layers[name][:1] for name in BIASED}
        return {**weights, **biases, HOUSE_WEIGHT: (self.width, HOUSE_SIZE)}

    def check(self) -> None:
        checks.integer("features_version", self.features_version, 1, FEATURES_VERSIONS[-1])
        for name in WIDTH_STEPS:
            check_width(name, getattr(self, name))


def check_width(name: str, given: Any) -> int:
    step = WIDTH_STEPS[name]
    if (width := checks.integer(name, given, step, MAX_WIDTH)) % step:
        raise KatanError(f"{name} must be a multiple of {step}, not {width}")
    return width


class Worth(NamedTuple):
    """How a scorer's two forecasts, of the win and of a bonus, add up to a value."""

    bonus: float = 0.3
    loss: float = 0.0  # where a win is worth 1
    point: float = 0.0  # if the bonus is of all the seat's points, what each has been paid already

    def of(self, chances: Any, bonuses: Any, points: Any, house: Any) -> Any:
        won = chances[:, 0] + house[:, House.PARTNERS] * chances[:, 2]
        outcome = self.loss + (1 - self.loss) * won
        return outcome + self.bonus * bonuses[:, 0] - self.point * points


def shape_of(tensors: Mapping[str, Array]) -> Shape:
    seat, action = (np.shape(tensors.get(f"{name}.weight", 0)) for name in ("seat", "action"))
    width, head_width = (seat or (0,))[0], (action or (0,))[0]
    version = 1 + ("refine.weight" in tensors) + (seat[1:] == (SEAT_FEATURES,))
    return Shape(version, width, head_width)


def with_house_input(tensors: Mapping[str, Array]) -> dict[str, Array]:
    weight = tensors.get(HOUSE_WEIGHT, np.zeros((shape_of(tensors).width, HOUSE_SIZE), np.float32))
    if weight.shape[1:] == (FORMER_HOUSE_SIZE,):
        weight = np.pad(weight, [(0, 0), (0, HOUSE_SIZE - FORMER_HOUSE_SIZE)])
    return {**tensors, HOUSE_WEIGHT: weight}


def grow(small: Mapping[str, Array], fresh: Mapping[str, Array]) -> dict[str, Array]:
    """Weights of the shape of `fresh` that compute what `small` does. Both hold only a scorer's.

    New units keep their fresh weights, and nothing old listens to them or to a new feature yet.
    """
    old, new = shape_of(small), shape_of(fresh)
    summaries = new.width + new.width // 2 * np.arange(SEATS)[:, None] + np.arange(old.width // 2)
    moved_inputs = {"context": np.append(np.arange(old.width), summaries)}
    question = new.head_width + np.arange(JUDGE_WIDTH)
    moved_outputs = {"query": np.append(np.arange(old.head_width), question)}
    grown = {name: np.array(array) for name, array in fresh.items()}
    if "refine.weight" in grown:
        grown["refine.weight"][:] = 0
    for name, array in small.items():
        layer = name.partition(".")[0]
        outputs = moved_outputs.get(layer, np.arange(len(array)))
        grown[name][outputs] = array if array.ndim == 1 else 0
        if array.ndim == 2:
            grown[name][np.ix_(outputs, moved_inputs.get(layer, np.arange(array.shape[1])))] = array
    return grown


class Weights(NamedTuple):
    """Matrices have a row per input."""

    seat: Array
    table: Array
    house_input: Array
    refine: Array  # empty in version 1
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
    tensors = {"refine.weight": np.zeros((0, 0)), **with_house_input(tensors)}
    for name in set(Weights._fields) - set(arrays):
        reads_features = name in ("seat", "table", "action")
        arrays[name] = tensors[f"{name}.weight"].T / (UNIT if reads_features else 1)
    arrays["house_input"] = np.concatenate([arrays["house_input"], -arrays["house_input"]])
    return Weights(**{name: _aligned(array) for name, array in arrays.items()})
