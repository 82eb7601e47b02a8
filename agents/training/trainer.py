"""The loop of a run: play, learn, and between rollouts log, evaluate and save."""

import math
import random
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from katan_env import __version__
from katan_env.internal.engine import NOBODY
from katan_env.support import Array

from ..evaluation import schedule
from ..evaluation.matches import Block, BlockRunner
from ..evaluation.starts import options_of
from ..networks.agent import Computing
from ..networks.architecture import ATTRIBUTES, Tensors, Trained, prefixed, under
from ..networks.checkpoint import Checkpoint, describe
from ..parallel.signals import stopping_gently
from ..registry import Recipe, agent_for
from .collector import Summary
from .config import TrainConfig
from .curriculum import Dealer, as_option, commonest_options
from .folder import BAR, EVALUATION_GAMES, Logs, RunFolder, columns, win_rate_column
from .learner import Update
from .pool import Draw, Pool, rate_columns
from .preparation import Task, prepare
from .run import Progress
from .workers import WorkerGroup, rehearsed

_FINAL_RATE_SHARE = 1 / 50
# How far the learning rate has fallen, by the share of the run that is done.
_FALLS = {
    "linear": lambda done: done,
    "cosine": lambda done: (1 - math.cos(math.pi * done)) / 2,
    "constant": lambda done: 0.0,
}
_QUICK_GAMES = 96  # in an evaluation
_DECISIONS_PER_GAME = 4000  # of training for each game of a full one, which keeps its cost small
_SHARES_ON_CORES = 8  # fixed, so that the result is the same for any number of processes


@dataclass
class Counters:
    steps: int = 0  # the learners' decisions
    rollouts: int = 0
    games: int = 0
    seconds: float = 0.0


def launch(
    config: TrainConfig,
    folder: RunFolder,
    saved: Checkpoint | None,
    sibling: Checkpoint | None,
    progress: Progress,
    callback: Any,
) -> None:
    with _borrowing_globals(), ExitStack() as stack:
        task = prepare(config, saved, sibling)
        workers = stack.enter_context(closing(WorkerGroup(task)))
        from .callbacks import Callbacks  # it takes seconds, in which the other processes start

        callbacks = Callbacks(callback)
        workers.await_warm_up()
        state = saved or Checkpoint({}, asdict(Counters()))
        trainer = Trainer(rehearsed(task), workers, folder, state, callbacks)
        config, evaluation = task.config, {}
        if config.evaluations and config.init and not saved:  # so that they can stay the best
            evaluation = trainer.evaluate(config.evaluation_games)
        elif config.evaluations:
            trainer.evaluate(2)  # compiles before the clock starts
        stack.enter_context(stopping_gently(lambda: setattr(trainer, "should_stop", True)))
        if saved:  # first, or a kill in between would make the old file look like an edit
            folder.save_config(config, task.kept.info["defaults"])
            trainer.save({k: v for k in ("win_rates", "rating_games") if (v := saved.info.get(k))})
        else:
            stack.enter_context(folder.claim(is_new=True))
            trainer.save(evaluation)
            folder.save_config(config, task.kept.info["defaults"])
        trainer.run(progress, evaluation)


@contextmanager
def _borrowing_globals() -> Iterator[None]:
    """A worker seeds the global generators, and gives torch one thread. This undoes both."""
    with ExitStack() as undo, torch.random.fork_rng(devices=[]), torch.enable_grad():
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state())
        undo.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(1)
        yield


class Trainer:
    def __init__(
        self, task: Task, workers: WorkerGroup, folder: RunFolder, saved: Checkpoint, callbacks: Any
    ) -> None:
        self.task, self.config, self.workers = task, task.config, workers
        self._folder, self._callbacks, (tensors, info) = folder, callbacks, saved
        self.counters = Counters(**{name: info[name] for name in asdict(Counters())})
        # A run with `steps` must repeat, and a callback is told of the steps of all games at once.
        shares_steps = not (self.config.steps or callbacks.is_given)
        workers.start(task, tensors, self.counters.rollouts, shares_steps)
        snapshot = workers.first.snapshot()
        self._averages = [
            under(f"learner/{index}/model/", snapshot) | under(f"learner/{index}/average/", tensors)
            for index in range(self.config.learners)
        ]
        self._pool = Pool(self.config, task.starts[0], tensors)
        self._evaluated_at, self._is_stale = self.counters.steps, False
        self.should_stop = False

    @property
    def progress(self) -> float:
        config, counters = self.config, self.counters
        if config.steps:
            return min(counters.steps / config.steps, 1.0)
        return min(counters.seconds / 60 / config.minutes, 1.0)

    def run(self, progress: Progress, first_evaluation: dict[str, Any]) -> None:
        counters, config = self.counters, self.config
        names = [*columns(config.learners, self.task.metrics), *rate_columns(config)]
        bar = {"desc": "training", "bar_format": BAR, "disable": callable(progress) or not progress}
        with (
            closing(Logs(self._folder, names, counters.rollouts, counters.steps)) as self.logs,
            tqdm(total=1.0, initial=self.progress, mininterval=1.0, **bar) as self._bar,
        ):
            self._shown, self._listener = dict[str, str](), progress
            if first_evaluation:
                self._log({}, first_evaluation)
            self._callbacks.start(self)
            self._loop()
            if self._callbacks.end():
                self.save({})

    def _loop(self) -> None:
        counters, config = self.counters, self.config
        self._saved_at = time.perf_counter()
        started_at = self._saved_at - counters.seconds
        is_last = self.progress >= 1 or self.should_stop
        while not is_last:
            steps, seconds, progress = counters.steps, counters.seconds, self.progress
            self._callbacks.start_rollout()
            parts = self.workers.play(self._draw(), progress)
            metrics = self._count(parts)
            self.should_stop |= not self._callbacks.end_rollout(parts, steps)
            metrics |= self._learn(np.sum([part.played for part in parts], axis=0).tolist())
            counters.seconds = time.perf_counter() - started_at
            taken = counters.seconds - seconds
            metrics["time/steps_per_second"] = (counters.steps - steps) / taken
            is_last, evaluation = self.progress >= 1 or self.should_stop, {}
            if int(self.progress * config.evaluations) > int(progress * config.evaluations):
                since, self._evaluated_at = counters.steps - self._evaluated_at, counters.steps
                evaluation = self.evaluate(_games_to_play(config, since, self.progress >= 1))
            self._log(metrics, evaluation)
            if evaluation or is_last or time.perf_counter() - self._saved_at >= config.save_seconds:
                self.logs.sync()
                self.save(evaluation)

    def _draw(self) -> Draw | None:
        return self._pool.draw(self.averaged[0]) if self.config.pool_share else None

    def _count(self, parts: list[Summary]) -> dict[str, float]:
        """Count a rollout, and return its metrics."""
        turns = np.concatenate([part.game_turns for part in parts])
        self.counters.rollouts += 1
        self.counters.steps += sum(sum(part.played) for part in parts)
        self.counters.games += len(turns)
        metrics = {
            name: float(np.mean([part.metrics[name] for part in parts if name in part.metrics]))
            for name in parts[0].metrics
        }
        metrics["rollout/games"] = self.counters.games
        metrics["rollout/truncated"] = sum(part.truncated for part in parts)
        metrics |= self._pool.note(np.sum([part.pairings for part in parts], axis=0))
        return metrics | ({"rollout/turns": float(turns.mean())} if len(turns) else {})

    def _learn(self, played: list[int]) -> dict[str, float]:
        """Update every learner from its decisions in the last rollout, and return the metrics."""
        started, config, progress = time.perf_counter(), self.config, self.progress
        fallen = _FALLS[config.learning_rate_schedule](progress)
        rate = config.learning_rate * (1 + fallen * (_FINAL_RATE_SHARE - 1))
        counts = [max(round(each / config.minibatch), each > 0) for each in played]
        updates = [Update(count, rate, progress, self._is_stale) for count in counts]
        plays_ahead = config.overlap and progress < 1
        self._is_stale = plays_ahead and self.workers.play_ahead(self._draw(), progress)
        self._check_finite(steps := np.concatenate(self.workers.learn(updates)))
        self._update_averages()
        is_due = not self.counters.rollouts % config.pool_every
        if is_due and config.pool_share and config.pool_size:
            self._pool.add(self.averaged)
        means = steps.mean(axis=0).tolist() if len(steps) else ()
        metrics = dict(zip([*self.task.metrics, "gradient_norm"], means, strict=False))
        metrics |= {"gradient_steps": len(steps), "learning_rate": rate}
        return prefixed({"train/": metrics}) | {"time/learning": time.perf_counter() - started}

    def _check_finite(self, steps: Array) -> None:
        """The first to fail is the cause: from then on the weights spoil everything."""
        for step in steps[~np.isfinite(steps).all(axis=1)][:1]:
            for (name, method), value in zip(self.task.metrics.items(), step, strict=False):
                if not np.isfinite(value):
                    raise FloatingPointError(f"a loss is not finite: {name!r} of {method}")
            methods = " and ".join(dict.fromkeys(self.task.metrics.values()))
            raise FloatingPointError(f"the gradient of {methods} is not finite")

    def _update_averages(self) -> None:
        """Buffers, such as a norm's running statistics, are taken as they are."""
        share = 1 / max(self.config.averaging * self.counters.rollouts, 1)
        snapshot = self.workers.first.snapshot()
        for index, policy in enumerate(self.workers.first.policies):
            weights, average = under(f"learner/{index}/model/", snapshot), self._averages[index]
            for name, parameter in policy.network.named_parameters(remove_duplicate=False):
                if parameter.requires_grad:
                    weights[name] = average[name] + share * (weights[name] - average[name])
            self._averages[index] = weights

    def take_changes(self, before: Tensors, changes: Tensors) -> None:
        """What a callback did to the first worker reaches the others, and the checkpoints."""
        self.workers.pass_on(changes)
        average, was = self._averages[0], under("learner/0/model/", before)
        for name, now in under("learner/0/model/", changes).items():
            is_weight = name != ATTRIBUTES
            average[name] = np.where(now == was[name], average[name], now) if is_weight else now

    @property
    def averaged(self) -> list[Trained]:
        """What each learner's checkpoints hold."""
        return [self.task.starts[0]._replace(tensors=_stored(each)) for each in self._averages]

    def evaluate(self, games: int) -> dict[str, Any]:
        rates = [win_rate(self.task, each, games, self.workers.map) for each in self.averaged]
        return {"win_rates": rates, "rating_games": games}

    def _log(self, metrics: dict[str, float], evaluation: dict[str, Any]) -> None:
        counters, rates = self.counters, evaluation.get("win_rates", ())
        totals = {f"time/{it}": getattr(counters, it) for it in ("rollouts", "steps", "seconds")}
        row = metrics | totals | {win_rate_column(index): each for index, each in enumerate(rates)}
        self.logs.write(row | ({EVALUATION_GAMES: evaluation["rating_games"]} if rates else {}))
        self._shown["decisions"] = tqdm.format_sizeof(counters.steps)
        if rates:
            self._shown[f"against {self.config.evaluation_opponent}"] = f"{rates[0]:.0%}"
        self._bar.set_postfix(self._shown, refresh=False)
        self._bar.update(min(self.progress - self._bar.n, 1 - self._bar.n))
        if callable(self._listener):
            self._listener(self.progress)

    def info(self) -> dict[str, Any]:
        """For the header of a checkpoint."""
        config = asdict(self.config)
        return {**asdict(self.counters), "config": config, "package_version": __version__}

    def save(self, evaluation: dict[str, Any]) -> None:
        """The state to resume from goes first, so that no checkpoint is ever ahead of it."""
        rates, rivals = evaluation.get("win_rates"), self.task.rivals.snapshot()
        averages = self.averaged
        info = self.info() | {"rating_games": evaluation.get("rating_games")}
        tensors = _stored(self.workers.first.snapshot()) | self.workers.optimizer_states()
        tensors |= prefixed({f"learner/{n}/average/": it.tensors for n, it in enumerate(averages)})
        tensors |= {**self._pool.snapshot(), **rivals.tensors, **self.task.kept.tensors}
        about = {**info, **rivals.info, **self.task.kept.info, **describe(averages[0])}
        self._folder.save_state(tensors, about | {"win_rates": rates})
        for index, trained in enumerate(averages):
            self._folder.publish(index, trained, {**info, "win_rate": rates and rates[index]})
        self._saved_at = time.perf_counter()


def _stored(tensors: Tensors) -> dict[str, Array]:
    """Most modules have no attributes to save."""
    return {k: np.asarray(v) for k, v in tensors.items() if v.size or not k.endswith(ATTRIBUTES)}


def _games_to_play(config: TrainConfig, decisions_since_last: int, is_last: bool) -> int:
    """Evaluations that follow each other closely are quick ones, but for the last."""
    is_full = is_last or decisions_since_last >= _DECISIONS_PER_GAME * config.evaluation_games
    return config.evaluation_games if is_full else min(config.evaluation_games, _QUICK_GAMES)


def win_rate(task: Task, learner: Trained, games: int, share_out: Any = map) -> float:
    """On fixed games, which no contest deals.

    They are at the commonest table, over the presets and the least and most trade trained on.
    """
    config = task.config
    commonest = commonest_options(config, task.table_sizes)
    limits = list(map(as_option, config.offers_per_turn))
    limits.sort(key=lambda limit: (limit is None, limit))
    variants = list(product(dict.fromkeys([limits[0], limits[-1]]), sorted(set(config.rules))))
    players, tables = commonest["players"], list[Any]()
    sample = Dealer([commonest], task.positions, config.held_out).deal(0, 0)
    has_partners = "partners" in options_of(sample)
    deals = schedule.Deals(-(-games // players), players, config.seed, has_partners)
    lineups = schedule.one_against(1, deals)
    blocks = schedule.make_blocks(lineups, games, deals, schedule.CHECKPOINT_RATING)
    for index, block in enumerate(blocks):
        # Of two blocks in a row, one has the least trade and the other the most.
        limit, rules = variants[index * (len(variants) - 1) % len(variants)]
        options = commonest | {"rules": rules, "offers_per_turn": limit}
        dealer = Dealer([options], task.positions, config.held_out)
        dealt = [dealer.deal(0, seed) for seed in block.seeds.tolist()]
        tables += zip(dealt, block.lineups, strict=True)
    shares = min(2 * -(-games // 256), _SHARES_ON_CORES, games) if config.device == "cpu" else 1
    play = partial(_count_wins, learner, task.rivals.evaluation, Computing(config.device))
    return int(sum(share_out(play, [tables[share::shares] for share in range(shares)]))) / games


def _count_wins(learner: Trained, opponent: Recipe, computing: Computing, tables: list[Any]) -> int:
    # New agents each time, so that no evaluation depends on another.
    agents = agent_for(learner, 0, 0.0, computing), opponent(0, computing)
    runner = BlockRunner(agents, ("the learner", "the evaluation's opponent"))
    games, lineups = zip(*tables, strict=True)
    played = runner.play(Block(np.arange(len(games)), np.array(lineups), 0), games)
    winners = zip(lineups, played.results["winner"], strict=True)  # its partner is a copy of it
    return sum(bool(seat != NOBODY and lineup[seat] == 0) for lineup, seat in winners)
