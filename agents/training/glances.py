"""Showing games to seats that do not decide, so that a network learns to judge any moment."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from katan_env import GameBatch
from katan_env.internal.engine import observe
from katan_env.internal.games import arrays_of
from katan_env.support.arrays import Array

STEPS_BETWEEN_GLANCES = 32


@contextmanager
def shown_to(batch: GameBatch, seats: Array) -> Iterator[None]:
    """Meanwhile the batch looks as if these seats were asked, each with an empty mask."""
    arrays, views = arrays_of(batch), batch.observations
    shown = views, arrays.masks, arrays.actors, arrays.states["actor"]
    kept = [each.copy() for each in shown]
    views[:], arrays.masks[:] = observe(arrays.states, np.arange(len(batch)), seats), 0
    arrays.actors[:] = arrays.states["actor"] = seats
    yield
    for each, before in zip(shown, kept, strict=True):
        each[:] = before
