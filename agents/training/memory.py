"""How much of the machine a run takes, and how many runs it has room for."""

from typing import Any

from katan_env.support import KatanError
from katan_env.support.machine import usable_cores, usable_memory

# Bytes, on the low side, so that no run that fits is refused.
_GAME, _DECISION = 5000, 2000
_PROCESS, _MOST_CORES, _LEAST_GAMES = 2**30, 8, 32


def _bytes_of_games(games: int, rollout_steps: int) -> int:
    """A minibatch goes through the network in small passes, so its size does not count."""
    return games * (_GAME + rollout_steps * _DECISION)


def check_memory(settings: Any) -> None:
    needed = _bytes_of_games(settings.games, settings.rollout_steps)
    if needed > (there := usable_memory().total):
        raise KatanError(
            f"this run needs at least {needed / 2**30:,.1f} GiB of memory, and may use only "
            f"{there / 2**30:.1f}; most goes to games = {settings.games} with "
            f"rollout_steps = {settings.rollout_steps}"
        )


def cores_for(settings: Any) -> int:
    """By default, no more processes than the memory holds and the games keep busy."""
    fitting = usable_memory().total // _PROCESS
    fitting = min(fitting, settings.games // _LEAST_GAMES) if settings.games else fitting
    return int(settings.threads or max(min(usable_cores(), _MOST_CORES, fitting), 1))


def _takes_turns(settings: Any) -> bool:
    """We cannot tell how much room a GPU or a Ray cluster has."""
    return bool(settings.workers or settings.device != "cpu")


def threads_for_each(settings: Any, runs: int) -> int:
    """Separate runs use cores better than one run does, so the cores go to them first."""
    if settings.threads or _takes_turns(settings):
        return cores_for(settings)
    fitting = min(usable_cores(), usable_memory().total // _PROCESS)
    return int(max(min(fitting // runs, cores_for(settings)), 1))


def runs_at_once(settings: Any) -> int:
    threads = cores_for(settings)
    # Twice the low estimate, since here it is safer to be too high. A default fits in a process.
    games = 2 * _bytes_of_games(settings.games or 256, settings.rollout_steps or 128)
    fitting = usable_memory().available // (threads * _PROCESS + games)
    return 1 if _takes_turns(settings) else int(max(min(usable_cores() // threads, fitting), 1))
