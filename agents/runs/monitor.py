"""What happens between rollouts: logging, rating, saving, and deciding to stop."""

import math
import time
from concurrent.futures import Executor
from dataclasses import asdict
from itertools import product
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback
from tqdm import tqdm

from ..agent import Agent
from ..evaluation import schedule
from ..evaluation.matches import Block, BlockRunner
from ..players.network import NetworkAgent
from ..ppo.algorithm import SelfPlayPPO
from .folder import RunFolder
from .logs import open_logs, rating_column


class Monitor(BaseCallback):
    def __init__(
        self,
        ppo: SelfPlayPPO,
        folder: RunFolder,
        threads: Executor,
        rating_opponent: Agent,
        show_bar: bool,
    ) -> None:
        super().__init__()
        self._ppo, self._folder, self._threads, self._rating_opponent = (
            ppo,
            folder,
            threads,
            rating_opponent,
        )
        self._show_bar = show_bar
        self.should_stop = False

    def _on_training_start(self) -> None:
        ppo = self._ppo
        logger, self._csv_log = open_logs(
            self._folder.path, len(ppo.learners), ppo.rollouts, ppo.num_timesteps
        )
        ppo.set_logger(logger)
        self._bar = tqdm(
            total=1.0,
            initial=ppo.progress,
            desc="training",
            bar_format="{l_bar}{bar}| {elapsed}<{remaining}{postfix}",
            disable=not self._show_bar,
            mininterval=1.0,
        )
        self._shown: dict[str, str] = {}
        self._logged = ppo.rollouts, ppo.num_timesteps, ppo.seconds
        self._ratings_done = self._ratings_due()
        self._saved_at = time.perf_counter()
        self._started_at = self._saved_at - ppo.seconds

    def close(self) -> None:
        if hasattr(self, "_bar"):
            self._bar.close()
            self._ppo.logger.close()

    def _on_step(self) -> bool:
        ppo = self._ppo
        if ppo.rollouts == self._logged[0]:
            return ppo.progress < 1 and not self.should_stop
        now = time.perf_counter()
        ppo.seconds = now - self._started_at
        rates = None
        if self._ratings_due() > self._ratings_done:
            self._ratings_done = self._ratings_due()
            rates = [
                self.rate(index, ppo.config.evaluation_games) for index in range(len(ppo.learners))
            ]
        self._log(rates)
        is_last = ppo.progress >= 1 or self.should_stop
        if rates or is_last or now - self._saved_at >= ppo.config.save_seconds:
            self._csv_log.sync()
            self.save(rates)
            self._saved_at = now
        return not is_last

    def _ratings_due(self) -> int:
        return math.floor(self._ppo.progress * self._ppo.config.evaluations)

    def rate(self, learner: int, games: int) -> float:
        """The win rate on fixed games, over the presets and the least and most trade trained on."""
        config = self._ppo.config
        players = max(config.players, key=config.players.count)
        limits = sorted({min(config.offers_per_turn), max(config.offers_per_turn)})
        entrants = [NetworkAgent(self._ppo.learners[learner].average), self._rating_opponent]
        table = {"players": players, "points_to_win": config.points_to_win}
        runners = [
            BlockRunner(
                entrants,
                ["learner", "opponent"],
                {**table, "rules": rules, "offers_per_turn": limit},
            )
            for limit, rules in product(limits, sorted(set(config.rules)))
        ]
        lineups = schedule.one_against_copies(-(-games // players), players)
        blocks = schedule.make_blocks(lineups, games, config.seed, schedule.CHECKPOINT_RATING)

        def wins_in(index: int, block: Block) -> int:
            winners = runners[index % len(runners)].play(block).results["winner"]
            return int((block.lineups.argmin(axis=1) == winners).sum())

        return sum(self._threads.map(wins_in, range(len(blocks)), blocks)) / games

    def _log(self, rates: list[float] | None) -> None:
        ppo = self._ppo
        _, steps_before, seconds_before = self._logged
        record = ppo.logger.record
        record("time/rollouts", ppo.rollouts)
        record("time/steps", ppo.num_timesteps)
        record("time/seconds", ppo.seconds)
        record(
            "time/steps_per_second",
            (ppo.num_timesteps - steps_before) / (ppo.seconds - seconds_before),
        )
        for learner, rate in enumerate(rates or ()):
            record(rating_column(learner), rate)
        ppo.logger.dump(ppo.num_timesteps)
        self._logged = ppo.rollouts, ppo.num_timesteps, ppo.seconds
        self._shown["decisions"] = tqdm.format_sizeof(ppo.num_timesteps)
        if rates:
            self._shown[f"against {ppo.config.evaluation_opponent}"] = f"{rates[0]:.0%}"
        self._bar.set_postfix(self._shown, refresh=False)
        self._bar.update(min(ppo.progress - self._bar.n, 1 - self._bar.n))

    def save(self, rates: list[float] | None) -> None:
        """The state to resume from goes first, so that no checkpoint is ever ahead of it."""
        ppo = self._ppo
        info: dict[str, Any] = {**ppo.counters(), "config": asdict(ppo.config)}
        self._folder.save_state(ppo.snapshot(), {**info, "win_rates": rates})
        for index, learner in enumerate(ppo.learners):
            self._folder.publish(
                index, learner.average, {**info, "win_rate": rates and rates[index]}
            )
