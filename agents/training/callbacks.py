"""Stable-Baselines3's callbacks in our loop. `train` says what they may use."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from types import SimpleNamespace
from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback, CallbackList, ConvertCallback

from katan_env import Game, observation
from katan_env.support import Array, FilePath, KatanError, WrongType, as_path, checks

from ..networks.checkpoint import SUFFIX, save_checkpoint
from ..networks.contract import fingerprint
from ..networks.modules import module_of, unsaved_state
from ..networks.torch_agent import settle
from ..parallel.messages import CannotTravel, pickled
from ..players.names import AgentName
from ..registry import agent_for
from ..user_code import own_modules
from .collector import Summary
from .workers import differences


def as_callback(given: Any) -> BaseCallback | None:
    """From what Stable-Baselines3's `learn` takes: a callback, a list of them, or a function."""
    if given is None or isinstance(given, BaseCallback):
        return given
    if isinstance(given, list | tuple):
        return CallbackList([each for each in map(as_callback, given) if each])
    if isinstance(given, type) or not callable(given):
        raise WrongType(f"callback must be a Stable-Baselines3 callback, not {checks.brief(given)}")
    return ConvertCallback(given)


class Model:
    """What a callback finds as `self.model`. It stands for the first learner."""

    def __init__(self, trainer: Any) -> None:
        config, worker = trainer.config, trainer.workers.first
        vars(self).update(config=config, logger=trainer.logs.logger, _trainer=trainer, _agents={})
        vars(self).update(policy=worker.policies[0].network, algorithm=worker.algorithms[0])
        vars(self).update(n_envs=config.games, env=SimpleNamespace(num_envs=config.games))
        vars(self)["num_timesteps"] = trainer.counters.steps

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"our model has no {name}; help(katan_agents.train) lists what it has")

    def __setattr__(self, name: str, value: Any) -> None:
        raise KatanError(
            f"a callback cannot set model.{name}: give settings to TrainConfig, and keep what "
            "changes during a run on model.policy or model.algorithm"
        )

    def get_env(self) -> Any:
        return self.env

    def get_vec_normalize_env(self) -> None:
        return None

    def dump_logs(self, iteration: int = 0) -> None:
        self.logger.dump(self.num_timesteps)

    def save(self, path: FilePath) -> None:
        """As one of our checkpoints, whatever ending the path has."""
        file = as_path(str(path).removesuffix(".zip").removesuffix(SUFFIX) + SUFFIX)
        file.parent.mkdir(parents=True, exist_ok=True)
        save_checkpoint(file, self._trainer.averaged[0], self._trainer.info() | {"win_rate": None})

    def predict(
        self,
        observations: Array,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
        action_masks: Array | None = None,
    ) -> tuple[Array, Any]:
        """For a network with a memory, the state is a player for each environment."""
        rollouts = self._trainer.counters.rollouts
        if rollouts not in self._agents:
            self._agents.clear()
            self._agents[rollouts] = agent_for(self._trainer.averaged[0], rollouts)
        agent, rows = self._agents[rollouts], np.reshape(observations, (-1, observation.SIZE))
        if rows.dtype.kind == "f" and rows.max() <= 1:  # a whole one has at least 2 players
            rows = np.rint(rows * observation.HIGH)
        if action_masks is None:
            games = [Game.from_observation(row, 0) for row in rows]
            action_masks = np.stack([game.observe(0)["action_mask"] for game in games])
        agent.temperature = 0.0 if deterministic else 1.0
        masks = np.reshape(action_masks, (len(rows), -1))
        if not hasattr(agent, "new_game"):
            return agent.act_batch(rows, masks).reshape(np.shape(observations)[:-1]), None
        is_new = np.ravel(episode_start) if episode_start is not None else np.zeros(len(rows))
        is_new = is_new if state is not None else np.ones(len(rows))
        state = [agent.new_game() if is_new[row] else state[row] for row in range(len(rows))]
        chosen = [state[row].act_batch(rows[[row]], masks[[row]]) for row in range(len(rows))]
        return np.reshape(chosen, np.shape(observations)[:-1]), state


class Callbacks:
    """Games run in other processes too, so a rollout's steps are reported once it is over."""

    def __init__(self, given: Any) -> None:
        self.is_given, self._callback = given is not None, as_callback(given) or CallbackList([])

    def start(self, trainer: Any) -> None:
        self._trainer, self._model = trainer, Model(trainer)
        total = trainer.config.steps or 2**62
        if self.is_given:
            self._probe, self._own_modules = module_of(trainer.averaged[0]), own_modules()
            self._answers = fingerprint(self._probe)
        with self._watching():
            self._callback.init_callback(self._model)  # type: ignore[arg-type]
            self._callback.on_training_start({"self": self._model, "total_timesteps": total}, {})

    def start_rollout(self) -> None:
        with self._watching():
            self._callback.on_rollout_start()

    def end_rollout(self, parts: Sequence[Summary], steps_before: int) -> bool:
        """Returns whether to go on."""
        if not self.is_given:
            return True
        dones = np.concatenate([part.dones for part in parts], axis=1)
        rewards = np.concatenate([part.rewards for part in parts], axis=1)
        dones.flags.writeable = rewards.flags.writeable = False  # a change would come too late
        totals = np.linspace(steps_before, self._trainer.counters.steps, len(dones) + 1)[1:]
        with self._watching():
            for step, total in enumerate(totals):
                vars(self._model)["num_timesteps"] = round(total)
                played = {"dones": dones[step], "rewards": rewards[step]}
                self._callback.update_locals(played | {"infos": [{} for _ in dones[step]]})
                if not self._callback.on_step():
                    return False
            self._callback.on_rollout_end()
        return True

    def end(self) -> bool:
        """Returns whether there is more to save."""
        vars(self._model)["num_timesteps"] = self._trainer.counters.steps
        with self._watching() as changes:
            self._callback.on_training_end()
        return bool(changes)

    @contextmanager
    def _watching(self) -> Iterator[dict[str, Array]]:
        """What the callback changes reaches every process and is saved, or else is refused."""
        changes: dict[str, Array] = {}
        if not self.is_given:
            yield changes
            return
        worker = self._trainer.workers.first
        before, held, code = worker.snapshot(), self._held(), self._code()
        yield changes
        for name in {name for name, _ in held.items() ^ self._held().items()}:
            raise KatanError(
                f"a callback changed {name}, which a checkpoint cannot hold: change only weights, "
                "buffers, and numbers, text or lists of those"
            )
        for name, _ in sorted(code.items() - self._code().items()):
            self._refuse_global(name)
        changes |= differences(before, worker.snapshot())
        self._trainer.take_changes(before, changes)
        for module in (self._model.policy, self._model.algorithm):
            settle(module)  # it may have called `train()`

    def _held(self) -> dict[str, bytes]:
        return {
            f"model.{name}.{key.lstrip('.')}".rstrip("."): self._pickled(value)
            for name in ("policy", "algorithm")
            for key, value in unsaved_state(getattr(self._model, name))
        }

    def _code(self) -> dict[str, bytes]:
        """A user's classes and functions, with the globals that they read."""
        task, config = self._trainer.task, self._trainer.config
        pool = dict(zip(config.opponents, task.rivals.pool, strict=True))
        agents = (pool | task.rivals.of_algorithm).items()
        code: dict[str, Any] = {name: it for name, it in agents if AgentName.parse(name).is_code}
        code |= {config.network: type(self._model.policy), config.algorithm: task.algorithm}
        code[config.reward] = task.reward
        return {name: self._pickled(each) for name, each in code.items()}

    def _refuse_global(self, name: str) -> None:
        changed = f"a callback changed a global or a class attribute that {name} reads"
        if not self._trainer.workers.is_alone:
            raise KatanError(
                f"{changed}, but each process has its own: keep the value on model.policy or "
                "model.algorithm, or train with threads=1"
            )
        if fingerprint(self._probe) != self._answers:
            raise KatanError(f"{changed}, which a checkpoint cannot hold: keep it on model.policy")

    def _pickled(self, thing: Any) -> bytes:
        with suppress(CannotTravel):
            return pickled(thing, self._own_modules)
        return str(id(thing)).encode()
