"""The loop of a run: play, learn, and between rollouts log, rate and save."""

import math
import time
from contextlib import closing
from dataclasses import asdict
from typing import Any

from tqdm import tqdm

from katan_env import __version__

from ..networks.checkpoint import describe
from .callbacks import Callbacks
from .folder import RunFolder
from .logs import RATING_GAMES, CsvLog, columns, open_logger, rating_column
from .pool import rate_columns
from .positions import as_tensors
from .ratings import games_to_rate, rate
from .rivals import Rivals
from .self_play import SelfPlay

_BAR = "{l_bar}{bar}| {elapsed}<{remaining}{postfix}"


class Trainer:
    def __init__(self, self_play: SelfPlay, rivals: Rivals, folder: RunFolder) -> None:
        self.config, self._self_play, self._rivals = self_play.task.settings, self_play, rivals
        self._folder, self._counters = folder, self_play.counters
        self._rated_at = self._counters.steps
        self._positions = as_tensors(self_play.task.positions)
        self.should_stop = False

    @property
    def progress(self) -> float:
        config, counters = self.config, self._counters
        if config.steps:
            return min(counters.steps / config.steps, 1.0)
        return min(counters.seconds / 60 / config.minutes, 1.0)

    def run(self, callback: Any, show_bar: bool, first_rating: dict[str, Any]) -> None:
        counters, path = self._counters, self._folder.path
        names = columns(self.config.learners, self._self_play.team.figure_names)
        names += rate_columns(self.config)
        with (
            closing(CsvLog(path / "progress.csv", names, counters.rollouts)) as self._csv_log,
            closing(open_logger(path, counters.steps)) as self._logger,
            tqdm(
                total=1.0,
                initial=self.progress,
                desc="training",
                bar_format=_BAR,
                disable=not show_bar,
                mininterval=1.0,
            ) as self._bar,
        ):
            self._shown = dict[str, str]()
            if first_rating:
                self._log({}, first_rating)
            callbacks = Callbacks(callback, self._self_play, self._logger)
            callbacks.start()
            self._loop(callbacks)
            callbacks.end()

    def _loop(self, callbacks: Callbacks) -> None:
        self_play, counters = self._self_play, self._counters
        self._saved_at = time.perf_counter()
        started_at, ratings_done = self._saved_at - counters.seconds, self._ratings_due()
        is_last = self.progress >= 1 or self.should_stop
        while not is_last:
            steps_before, seconds_before = counters.steps, counters.seconds
            callbacks.start_rollout()
            parts, figures = self_play.play()
            self.should_stop |= not callbacks.end_rollout(parts, steps_before)
            figures |= self_play.learn(self.progress)
            counters.seconds = time.perf_counter() - started_at
            steps, seconds = counters.steps - steps_before, counters.seconds - seconds_before
            figures["time/steps_per_second"] = steps / seconds
            is_last, rating = self.progress >= 1 or self.should_stop, {}
            if self._ratings_due() > ratings_done:
                since = counters.steps - self._rated_at
                ratings_done, self._rated_at = self._ratings_due(), counters.steps
                rating = self.rate(games_to_rate(self.config, since, self.progress >= 1))
            self._log(figures, rating)
            is_due = time.perf_counter() - self._saved_at >= self.config.save_seconds
            if rating or is_last or is_due:
                self._csv_log.sync()
                self.save(rating)

    def _ratings_due(self) -> int:
        return math.floor(self.progress * self.config.evaluations)

    def rate(self, games: int) -> dict[str, Any]:
        self_play, opponent = self._self_play, self._rivals.rating
        rates = [
            rate(self_play.task, self_play.averaged(index), opponent, games, self_play.team.map)
            for index in range(self.config.learners)
        ]
        return {"win_rates": rates, "rating_games": games}

    def _log(self, figures: dict[str, float], rating: dict[str, Any]) -> None:
        counters, rates = self._counters, rating.get("win_rates", ())
        totals = {
            f"time/{each}": getattr(counters, each) for each in ("rollouts", "steps", "seconds")
        }
        row = figures | totals | {rating_column(index): each for index, each in enumerate(rates)}
        row |= {RATING_GAMES: rating["rating_games"]} if rates else {}
        self._csv_log.write(row)
        for name, value in row.items():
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
        averages = [self._self_play.averaged(index) for index in range(self.config.learners)]
        info = {
            **asdict(self._counters),
            "config": asdict(self.config),
            "package_version": __version__,
            "rating_games": rating.get("rating_games"),
        }
        self._folder.save_state(
            self._self_play.snapshot() | rivals.tensors | self._positions,
            {**info, **rivals.info, **describe(averages[0]), "win_rates": rates},
        )
        for index, trained in enumerate(averages):
            self._folder.publish(index, trained, {**info, "win_rate": rates and rates[index]})
        self._saved_at = time.perf_counter()
