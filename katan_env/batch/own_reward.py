"""A step that a user's function pays for, and that is taken back if the function fails."""

import numpy as np

from ..engine.action_ids import NO_ACTION
from ..engine.state import STATE, STATE_BYTES
from ..rewards import RewardFunction, Standings, Transition, standings_table
from ..support import Array, KatanError, checks
from .kernels import IDLE, BatchArrays
from .threads import StepThreads


def standings_at(arrays: BatchArrays, ended: Array) -> Standings:
    """The games listed in `ended` stand as they ended, and not as their successors do."""
    table = standings_table(arrays.states)
    if len(ended):
        table[ended] = standings_table(np.frombuffer(arrays.finals.view(STATE_BYTES)[ended], STATE))
    return Standings(*table[:, :, : arrays.rewards.shape[1]].swapaxes(0, 1))


def ended_games(arrays: BatchArrays) -> Array:
    return (arrays.terminated | arrays.truncated).nonzero()[0]


class OwnReward:
    """Only the states and the last results are kept for an undo. The rest follows from them."""

    def __init__(self, function: RewardFunction, arrays: BatchArrays, threads: StepThreads) -> None:
        self._function, self._arrays, self._threads = function, arrays, threads
        self._finals, self._no_games = arrays.finals.view(STATE_BYTES), np.zeros(0, np.int64)
        results = arrays.rewards, arrays.terminated, arrays.truncated, arrays.winners
        self._states, *self._results = (
            (each.view(np.uint8).data.cast("B"), bytearray(each.nbytes))
            for each in (arrays.states, *results, arrays.logs, arrays.events)
            if each.size
        )
        self._is_running = False

    def check_idle(self) -> None:
        if self._is_running:
            raise KatanError("a reward function cannot step the games that it is paying")

    def step(self) -> None:
        arrays = self._arrays
        for live, kept in (self._states, *self._results):
            memoryview(kept)[:] = live
        ended = ended_games(arrays)
        endings = self._finals[ended]
        actors, before = arrays.actors.copy(), standings_at(arrays, self._no_games)
        try:
            self._is_running = True
            self._threads.step()
            rewards = self._ask(actors, before)
        except BaseException:
            self._undo()
            self._finals[ended] = endings
            raise
        finally:
            self._is_running = False
        arrays.rewards[:] = rewards
        arrays.rewards[(arrays.actions == IDLE).nonzero()[0]] = 0

    def _ask(self, actors: Array, before: Standings) -> Array:
        arrays = self._arrays
        transition = Transition(
            actors=actors,
            actions=np.maximum(arrays.actions, NO_ACTION),
            before=before,
            after=standings_at(arrays, ended_games(arrays)),
            terminated=arrays.terminated.copy(),
            truncated=arrays.truncated.copy(),
            winners=arrays.winners.copy(),
            rewards=arrays.rewards.copy(),
        )
        rewards = checks.as_array("a reward function's result", self._function(transition))
        if rewards.shape != arrays.rewards.shape:
            raise KatanError(f"rewards must have shape {arrays.rewards.shape}, not {rewards.shape}")
        if rewards.dtype.kind not in "biuf" or not np.isfinite(rewards).all():
            raise KatanError("the reward function must return finite numbers")
        return rewards

    def _undo(self) -> None:
        live, kept = self._states
        live[:] = kept
        # A step without an action writes the actors, masks and observations anew.
        actions = self._arrays.actions
        actions[actions != IDLE] = NO_ACTION
        self._threads.step_alone()
        for live, kept in self._results:
            live[:] = kept
