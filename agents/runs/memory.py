"""Refusing a run that cannot fit the machine's memory, before it starts."""

from typing import Any

import psutil

from katan_env.errors import KatanError
from katan_env.support.machine import usable_cores

# Bytes, on the low side, so that no run that fits is refused.
_GAME, _DECISION = 5000, 2000
_PROCESS, _MOST_CORES, _LEAST_GAMES = 2**30, 8, 32


def check_memory(settings: Any) -> None:
    """A minibatch goes through the network in small passes, so its size does not count."""
    needed = settings.games * (_GAME + settings.rollout_steps * _DECISION)
    if needed > (there := psutil.virtual_memory().total):
        raise KatanError(
            f"this run needs at least {needed / 2**30:,.0f} GiB of memory, and the machine has "
            f"{there / 2**30:.0f}; most goes to games = {settings.games} with "
            f"rollout_steps = {settings.rollout_steps}"
        )


def cores_for(settings: Any) -> int:
    """By default, no more processes than the memory holds and the games keep busy."""
    fitting = psutil.virtual_memory().total // _PROCESS
    fitting = min(fitting, settings.games // _LEAST_GAMES) if settings.games else fitting
    return int(settings.threads or max(min(usable_cores(), _MOST_CORES, fitting), 1))
