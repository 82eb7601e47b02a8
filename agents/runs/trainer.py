"""The loop of a run: play, learn, and between rollouts log, rate and save."""

import math
import time
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import asdict
from typing import Any

from tqdm import tqdm

from ..ppo.rollouts import Rollouts
from .callbacks import Callbacks
from .folder import RunFolder
from .logs import open_logs, rating_column
from .preparation import Prepared
from .ratings import games_to_rate, rate

_BAR = "{l_bar}{bar}| {elapsed}<{remaining}{postfix}"


class Trainer:
    def __init__(
        self, prepared: Prepared, folder: RunFolder, helpers: Executor, threads: int
    ) -> None:
        self.config, self._self_play, self._rivals = prepared
        self._folder, self._helpers, self._threads = folder, helpers, threads
        self._counters = self._self_play.counters
        self._rated_at = self._counters.steps
        self.should_stop = False

    @property
    def progress(self) -> float:
        config, counters = self.config, self._counters
        done = (
            counters.steps / config.steps
            if config.steps
            else counters.seconds / 60 / config.minutes
        )
        return min(done, 1.0)

    def run(self, rollouts: Rollouts, callback: Any, show_bar: bool) -> None:
        counters = self._counters
        logger, self._csv_log = open_logs(
            self._folder.path, self.config.learners, counters.rollouts, counters.steps
        )
        bar = tqdm(
            total=1.0,
            initial=self.progress,
            desc="training",
            bar_format=_BAR,
            disable=not show_bar,
            mininterval=1.0,
        )
        with bar, closing(logger):
            self._logger, self._bar, self._shown = logger, bar, dict[str, str]()
            callbacks = Callbacks(callback, self.config, self._self_play, rollouts, logger)
            callbacks.start()
            self._loop(rollouts, callbacks)
            callbacks.end()

    def _loop(self, rollouts: Rollouts, callbacks: Callbacks) -> None:
        self_play, counters, upcoming = self._self_play, self._counters, None
        self._saved_at = time.perf_counter()
        started_at, ratings_done = self._saved_at - counters.seconds, self._ratings_due()
        is_last = self.progress >= 1 or self.should_stop
        while not is_last:
            steps_before, seconds_before = counters.steps, counters.seconds
            callbacks.start_rollout()
            parts = (upcoming or rollouts.start(*self_play.players())).result()
            figures = self_play.count(parts)
            upcoming = (
                rollouts.start(*self_play.players())
                if self.config.overlap and self.progress < 1
                else None
            )
            self.should_stop |= not callbacks.end_rollout(parts, steps_before)
            figures |= self_play.learn(parts, self.progress, self._helpers, self._threads)
            counters.seconds = time.perf_counter() - started_at
            figures["time/steps_per_second"] = (counters.steps - steps_before) / (
                counters.seconds - seconds_before
            )
            is_last, rating = self.progress >= 1 or self.should_stop, {}
            if self._ratings_due() > ratings_done:
                ratings_done, rating = self._ratings_due(), self._rate()
            self._log(figures, rating)
            if (
                rating
                or is_last
                or time.perf_counter() - self._saved_at >= self.config.save_seconds
            ):
                self._csv_log.sync()
                self.save(rating)

    def _ratings_due(self) -> int:
        return math.floor(self.progress * self.config.evaluations)

    def _rate(self) -> dict[str, Any]:
        games = games_to_rate(
            self.config, self._counters.steps - self._rated_at, self.progress >= 1
        )
        self._rated_at = self._counters.steps
        return {
            "win_rates": [self.rate(index, games) for index in range(self.config.learners)],
            "rating_games": games,
        }

    def rate(self, learner: int, games: int) -> float:
        trained = self._self_play.learners[learner].averaged
        return rate(self.config, trained, self._rivals.rating_opponent, games, self._helpers)

    def _log(self, figures: dict[str, float], rating: dict[str, Any]) -> None:
        counters, rates = self._counters, rating.get("win_rates", ())
        totals = {
            f"time/{name}": getattr(counters, name) for name in ("rollouts", "steps", "seconds")
        }
        ratings = {rating_column(learner): each for learner, each in enumerate(rates)}
        for name, value in (figures | totals | ratings).items():
            self._logger.record(name, value)
        self._logger.dump(counters.steps)
        self._shown["decisions"] = tqdm.format_sizeof(counters.steps)
        if rates:
            self._shown[f"against {self.config.evaluation_opponent}"] = f"{rates[0]:.0%}"
        self._bar.set_postfix(self._shown, refresh=False)
        self._bar.update(min(self.progress - self._bar.n, 1 - self._bar.n))

    def save(self, rating: dict[str, Any]) -> None:
        """The state to resume from goes first, so that no checkpoint is ever ahead of it."""
        rates, rivals = rating.get("win_rates"), self._rivals.snapshot()
        info = {
            **asdict(self._counters),
            "config": asdict(self.config),
            "rating_games": rating.get("rating_games"),
        }
        self._folder.save_state(
            self._self_play.snapshot() | rivals.tensors, {**info, **rivals.info, "win_rates": rates}
        )
        for index, learner in enumerate(self._self_play.learners):
            self._folder.publish(
                index, learner.averaged, {**info, "win_rate": rates and rates[index]}
            )
        self._saved_at = time.perf_counter()
