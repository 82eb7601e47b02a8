"""`train` and `resume`: of one run, or of a study, which has a run for each seed.

A study keeps no file of its own. Each seed's folder is made at the start, and one that is still
empty on resuming takes its settings from a seed that has begun.
"""

import sys
import traceback
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from tqdm import tqdm

from katan_env.support import FilePath, KatanError, WrongType, as_path, checks
from katan_env.support.waiting import SECONDS_BETWEEN_LOOKS

from ..evaluation.studies import seed_folder, seed_folders, seed_of
from ..parallel.messages import CannotTravel
from ..parallel.processes import Process, tell
from ..parallel.signals import follow_parent, stopping_gently
from ..user_code import adopt, imported_things, own_modules
from . import run as training
from .config import TrainConfig
from .folder import BAR, RunFolder
from .memory import runs_at_once, threads_for_each

_MOST_SEEDS = 1000
_LENGTHS = {"minutes", "steps"}
_SELF_EXPLAINING = (KatanError, FloatingPointError, OSError, ImportError)

Configs = dict[Path, TrainConfig]  # by the folder of the run
Ending = tuple[Path, BaseException | None]


def train(
    out: FilePath,
    config: TrainConfig | None = None,
    *,
    seeds: Iterable[int] | None = None,
    progress: bool = True,
    callback: Any = None,
) -> Path:
    """Train by self-play into the folder `out`, and return it. `load` takes it as an agent.

    A wrong setting or network, or a folder that is not empty, raises `KatanError` before anything
    is written. A loss that is not finite raises `FloatingPointError`, and the last save stays.

    Args:
        seeds: Makes a study, with a run for each seed in `out/seed-N`. They share out the cores,
            and take turns where memory is short, on a GPU and on Ray. A failure stops no other.
        callback: Stable-Baselines3's, or a list of them, for a single run. `_on_step` is called for
            each step once its rollout is over, with `dones` and the actors' `rewards` in `locals`.
            Its `model` has the first learner's `policy`, `algorithm`, `config`, `predict` and
            `save`. Changes to weights or plain values on the first two reach every process and are
            saved; other changes are refused. Give `EvalCallback` a `Katan-v1` of its own.
    """
    if not isinstance(config := TrainConfig() if config is None else config, TrainConfig):
        raise WrongType(f"config must be a TrainConfig, not {checks.brief(config)}")
    study = as_path(out)
    if seeds is None:
        training.train(study, config, progress, callback)
        return study
    runs = [seed_folder(study, seed) for seed in _checked_seeds(seeds)]
    _refuse_callback(callback)
    if any(RunFolder(run).has_begun for run in seed_folders(study)):
        raise KatanError(f"{study} already holds a study; use --resume, or another --out")
    RunFolder(study).refuse_if_used(but_for=runs)
    _refuse_strangers(runs)
    config = replace(config, threads=threads_for_each(config, len(runs)))
    _train_all({run: replace(config, seed=seed_of(run)) for run in runs}, progress)
    return study


def resume(
    run: FilePath,
    *,
    seeds: Iterable[int] | None = None,
    progress: bool = True,
    callback: Any = None,
    **changes: Any,
) -> Path:
    """Go on with a run, or with all of a study, from the last save. `seeds` adds to a study.

    It keeps its weights, optimisers and pool, plays fresh games, and drops log rows after the save.

    Args:
        **changes: A new total of `minutes` or `steps`, which stretches the schedules, or any of
            `threads`, `device`, `bfloat16`, `compile`, `workers`, `ray_address`, `ray_wait` and
            `save_seconds`. Edits to config.toml count too. Any other change raises `KatanError`.
            A file never chooses code, so repeat any `ray_address`, `reward` of an installed
            package, or agent that has arguments or is a .py file, `sb3:` or `llm:`.
    """
    study = as_path(run)
    if RunFolder(study).has_begun or not (runs := seed_folders(study)):
        if seeds is not None:
            raise KatanError(f"{study} is not a study, so it cannot take seeds: it has no seed-N")
        training.resume(study, changes, progress, callback)
        return study
    _refuse_callback(callback)
    known = set(map(seed_of, runs))
    added = [] if seeds is None else [each for each in _checked_seeds(seeds) if each not in known]
    runs += [seed_folder(study, seed) for seed in added]
    configs, lengthened = {}, {}
    for folder in (each for each in map(RunFolder, runs) if each.has_begun):
        with folder.claim(is_new=False):
            saved = folder.load_state()
            config = configs[folder.path] = training.changed_config(folder, saved, changes)
        if changes.keys() & _LENGTHS:
            before = TrainConfig(**saved.info["config"])
            others = {name: getattr(before, name) for name in changes.keys() - _LENGTHS}
            lengthened[folder] = replace(config, **others), saved.info.get("defaults")
    if not configs:
        raise KatanError(f"no seed of {study} had begun; start it again, without --resume")
    _refuse_strangers(runs)
    # A new length must reach every seed, even if the study is stopped before that one's turn.
    for folder, settings in lengthened.items():
        folder.save_config(*settings)
    first = next(iter(configs.values()))
    _train_all({it: configs.get(it) or replace(first, seed=seed_of(it)) for it in runs}, progress)
    return study


def _checked_seeds(seeds: Any) -> list[int]:
    if isinstance(seeds, str | bytes) or not isinstance(seeds, Iterable):
        raise WrongType(f"seeds must be a list, such as [0, 1, 2], not {checks.brief(seeds)}")
    found: list[int] = []
    for each in islice(seeds, _MOST_SEEDS + 1):
        if (seed := checks.integer("a seed", checks.seed_from_text(each), 0)) in found:
            raise KatanError(f"seed {seed} is given twice")
        found.append(seed)
    checks.integer("the number of seeds", len(found), 1, _MOST_SEEDS)
    return found


def _refuse_callback(callback: Any) -> None:
    if callback is not None:
        raise KatanError(
            "a callback serves one run, and a study has several; "
            "train or resume each seed in its folder seed-N, with a callback of its own"
        )


def _refuse_strangers(runs: list[Path]) -> None:
    """A seed that has not begun needs an empty folder."""
    for folder in (each for each in map(RunFolder, runs) if not each.has_begun):
        folder.refuse_if_used()


def _train_all(configs: Configs, progress: bool) -> None:
    made = [path for path in (*configs, *next(iter(configs)).parents) if not path.exists()]
    try:
        for run in configs:
            run.mkdir(parents=True, exist_ok=True)
        _train_side_by_side(configs, progress)
    finally:
        if not any(RunFolder(run).has_begun for run in configs):  # as with a wrong setting
            for path in made:
                with suppress(OSError):
                    path.rmdir()


def _train_side_by_side(configs: Configs, progress: bool) -> None:
    """A run that fails does not stop the others. The error at the end names it."""
    failures: dict[Path, BaseException] = {}
    with closing(_endings(dict(configs), progress)) as endings:
        for run, error in endings:
            if error is None:
                continue
            has_begun = any(RunFolder(each).has_begun for each in configs)
            if isinstance(error, KatanError | ImportError) and not has_begun:
                raise error  # a mistake in the settings, which every seed would meet
            failures[run] = error
            is_plain = isinstance(error, _SELF_EXPLAINING)
            told = str(error) if is_plain else "".join(traceback.format_exception(error))
            tqdm.write(f"{run} failed: {told}", sys.stderr)
    if failures:
        said = [f"{run} failed ({type(it).__name__}: {it})" for run, it in failures.items()]
        done = len(configs) - len(failures)
        said.append(f"{done} of {len(configs)} seeds are complete, and --resume tries again")
        raise KatanError("; ".join(said)) from next(iter(failures.values()))


def _endings(waiting: Configs, progress: bool) -> Generator[Ending, None, None]:
    at_once = min(len(waiting), *map(runs_at_once, waiting.values()))
    if at_once > 1:
        try:
            yield from _in_processes(waiting, at_once, progress)
        except CannotTravel as error:
            reason = f"your code cannot be copied to another process ({error})"
            print(f"training one seed at a time, because {reason}", file=sys.stderr)
    for run, config in waiting.items():
        if progress:
            print(run, file=sys.stderr)
        try:
            _train(run, config, progress)
        except Exception as error:
            yield run, error


def _train(run: Path, config: TrainConfig, progress: training.Progress) -> None:
    """What its files name has been checked already."""
    if RunFolder(run).has_begun:
        training.resume(run, asdict(config), progress)
    else:
        training.train(run, config, progress, in_study=True)


def _train_for_parent(run: Path, config: TrainConfig, things: dict[str, Any]) -> None:
    adopt(things)
    follow_parent()
    _train(run, config, progress=tell)


def _in_processes(waiting: Configs, at_once: int, progress: bool) -> Iterator[Ending]:
    """A run leaves `waiting` once it has ended."""
    configs, unstarted, stops = dict(waiting), list(waiting), list[None]()
    modules, shares = own_modules(), dict.fromkeys(waiting, 0.0)  # of each run, that is done
    running: dict[Future[Any], tuple[Path, Process]] = {}
    with (
        stopping_gently(lambda: stops.append(None)),
        ThreadPoolExecutor(at_once) as threads,
        tqdm(total=1.0, desc=f"{len(configs)} seeds", bar_format=BAR, disable=not progress) as bar,
        ExitStack() as stack,
    ):
        while running or (unstarted and not stops):
            if unstarted and not stops and len(running) < at_once:
                run, process = unstarted.pop(0), stack.enter_context(closing(Process()))
                things = imported_things(map(str, asdict(configs[run]).values()))
                with suppress(ChildProcessError):  # `result` will say so
                    process.begin(_train_for_parent, run, configs[run], things, by_value=modules)
                hear = partial(shares.__setitem__, run)
                running[threads.submit(process.result, hear)] = run, process
                continue
            for _, process in running.values() if stops else ():
                process.ask_to_stop()
            for ended in wait(running, SECONDS_BETWEEN_LOOKS, FIRST_COMPLETED).done:
                (run, process), error = running.pop(ended), ended.exception()
                process.close()
                if isinstance(error, CannotTravel):
                    raise error
                del waiting[run]
                shares[run] = 1.0
                if not stops:
                    yield run, error
            under_way = (f"{run.name} {it:.0%}" for run, it in shares.items() if 0 < it < 1)
            bar.set_postfix_str(", ".join(under_way), refresh=False)
            bar.update(min(sum(shares.values()) / len(shares), 1.0) - bar.n)
