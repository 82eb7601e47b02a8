"""From settings to a running trainer. Importing this module loads torch."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import torch

from ..networks.checkpoint import Checkpoint
from ..parallel.signals import stopping_gently
from .config import TrainConfig
from .folder import RunFolder
from .memory import cores_for
from .preparation import prepare, rehearse
from .self_play import Counters, SelfPlay
from .team import Team


def launch(
    config: TrainConfig, folder: RunFolder, saved: Checkpoint | None, progress: bool, callback: Any
) -> None:
    names = ("steps", "rollouts", "games", "seconds")
    counters = Counters(**{name: saved.info[name] for name in names}) if saved else Counters()
    with ExitStack() as stack:
        stack.enter_context(_borrowing_torch(config.seed + counters.rollouts))
        task, policies, rivals = prepared = prepare(config, saved)
        config = task.settings
        team = stack.enter_context(
            closing(Team(task, policies, cores_for(config), callback is not None))
        )
        team.warm_up()
        # These take seconds to import, in which the other processes start.
        from .callbacks import as_callback
        from .trainer import Trainer

        callback = as_callback(callback)
        team.await_warm_up()
        rehearse(prepared)
        tensors = saved.tensors if saved else {}
        trainer = Trainer(SelfPlay(task, policies, team, counters, tensors), rivals, folder)
        rating: dict[str, Any] = {}
        if config.evaluations and config.init and not saved:  # so that they can stay the best
            rating = trainer.rate(config.evaluation_games)
        elif config.evaluations:
            trainer.rate(2)  # compiles before the clock starts
        stack.enter_context(stopping_gently(lambda: setattr(trainer, "should_stop", True)))
        if saved:  # first, or a kill in between would make the old file look like an edit
            folder.save_config(config)
            trainer.save({k: v for k in ("win_rates", "rating_games") if (v := saved.info.get(k))})
        else:
            stack.enter_context(folder.claim(is_new=True))
            trainer.save(rating)
            folder.save_config(config)
        trainer.run(callback, progress, rating)


@contextmanager
def _borrowing_torch(seed: int) -> Iterator[None]:
    """One thread, and a seeded generator. The caller gets both back as they were."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            torch.default_generator.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(before)
