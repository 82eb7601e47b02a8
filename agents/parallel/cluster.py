"""Objects that live on Ray actors, and are replaced when they die."""

import contextlib
import logging
import os
import pkgutil
import re
import socket
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from katan_env.support import KatanError, require

from ..user_code import search_path
from .messages import CannotTravel, pickled, unpickled

WAIT_SECONDS = 300
_SECONDS_BETWEEN_NOTICES = 10
_MOST_FAILURES = 3  # of one piece of work: after that, the work is taken to be what kills


def is_local(address: str) -> bool:
    """Whether Ray starts a head of its own for this address."""
    return address in ("", "local")


def import_ray(address: str) -> Any:
    """Ray reads these settings as it is imported."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    if is_local(address):
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # keeps any Ray to loopback
    return require("ray", "ray")


def without_dashboard() -> contextlib.AbstractContextManager[Any]:
    """Keep a Ray head started in here from running its dashboard process at all.

    With the dashboard and usage reports both off, Ray still runs that process, and it asks the
    cloud providers' metadata addresses where it is.
    """
    from unittest import mock  # slow to import

    try:
        node = pkgutil.resolve_name("ray._private.node:Node")
    except (ImportError, AttributeError):
        node = None
    if not hasattr(node, "start_api_server"):
        raise KatanError(
            "will not start a local Ray: this version has no Node.start_api_server, so its "
            "dashboard process, which asks cloud metadata addresses, cannot be kept from starting; "
            "install an older Ray, or start a cluster yourself and give its address"
        )
    return mock.patch.object(node, "start_api_server")


def _connect(ray: Any, address: str, cores: int) -> None:
    quietly = {"logging_level": logging.ERROR, "log_to_driver": False}
    if is_local(address):
        with without_dashboard():
            ray.init("local", num_cpus=cores, include_dashboard=False, **quietly)
        return
    try:
        if match := re.fullmatch(r"([\w.-]+):(\d+)", address):  # Ray itself retries for minutes
            socket.create_connection((match[1], int(match[2])), timeout=10).close()
        ray.init(address, **quietly)
    except (OSError, ValueError, OverflowError) as error:
        raise KatanError(f"cannot join the Ray cluster at {address}: {error}") from None


class _Host:
    """Its guest arrives pickled, to be opened once the user's modules can be found."""

    def start(self, make: bytes, path: list[str], folder: str) -> None:
        sys.path += [each for each in path if each not in sys.path]
        with contextlib.suppress(OSError):  # another machine need not have it
            os.chdir(folder)
        self._guest = unpickled(make)()

    def call(self, method: str, *arguments: Any) -> Any:
        return getattr(self._guest, method)(*arguments)


class Workers:
    """One actor for each maker. Without an address, it starts a Ray of its own on this machine.

    Each actor asks for a core, which makes a cluster that scales on demand add nodes.
    """

    def __init__(
        self, makers: Sequence[Callable[[], Any]], address: str, wait_seconds: float
    ) -> None:
        ray = self._ray = import_ray(address)
        self._owns_ray = not ray.is_initialized()
        if self._owns_ray:
            _connect(ray, address, len(makers))
        self._makers, self._wait_seconds = makers, wait_seconds
        self._actors: dict[int, Any] = {}
        try:
            self._host = ray.remote(num_cpus=1, scheduling_strategy="SPREAD")(_Host)
            self._start(range(len(makers)))
        except BaseException as error:
            self.close()
            if isinstance(error, CannotTravel):
                raise KatanError(f"your code cannot be copied to Ray ({error})") from error
            raise

    def _start(self, workers: Sequence[int]) -> None:
        self._actors |= {worker: self._host.remote() for worker in workers}
        self._await_cores([self._actors[worker].__ray_ready__.remote() for worker in workers])
        actors, place = self._actors, (search_path(), os.getcwd())
        starts = [actors[at].start.remote(pickled(self._makers[at]), *place) for at in workers]
        for start in starts:
            try:
                self._ray.get(start)
            except self._ray.exceptions.RayTaskError as error:
                raise error.cause from None
            except self._ray.exceptions.RayError:
                pass  # it died, and its first piece of work will have it replaced

    def _await_cores(self, pending: list[Any]) -> None:
        deadline, wanted, pause = time.monotonic() + self._wait_seconds, len(self._makers), 2.0
        while True:
            seconds = min(pause, max(deadline - time.monotonic(), 0))
            _, pending = self._ray.wait(pending, num_returns=len(pending), timeout=seconds)
            if not pending:
                return
            cores, left = self._ray.cluster_resources().get("CPU", 0), deadline - time.monotonic()
            state = (
                f"{len(pending)} of {wanted} workers have not started; "
                f"each needs a free core, and the cluster has {cores:g} in all"
            )
            if left <= 0:
                raise KatanError(
                    f"after {self._wait_seconds:g} seconds, {state}; "
                    "ask for fewer workers, or wait longer with --ray-wait"
                )
            print(f"{state}; waiting up to {left:.0f} more seconds", file=sys.stderr, flush=True)
            pause = _SECONDS_BETWEEN_NOTICES

    def begin(self, method: str, *arguments: Any) -> None:
        """Have every worker start on the same call."""
        shared = [self._ray.put(argument) for argument in arguments]
        self._finishing = self._run(method, [shared] * len(self._actors))

    def results(self) -> list[Any]:
        """Of the call that was begun, in the workers' order."""
        results = dict(self._finishing)
        return [results[index] for index in range(len(self._actors))]

    def map(self, method: str, items: Iterable[Any]) -> Iterator[tuple[int, Any]]:
        """Each item's index and result, as they finish on whichever worker is free."""
        return self._run(method, [[item] for item in items])

    def _run(self, method: str, jobs: Sequence[Sequence[Any]]) -> Iterator[tuple[int, Any]]:
        waiting, failures = iter(range(len(jobs))), [0] * len(jobs)
        running: dict[Any, tuple[int, int]] = {}

        def start(worker: int, job: int | None) -> None:
            if job is not None:
                running[self._actors[worker].call.remote(method, *jobs[job])] = worker, job

        def finish() -> Iterator[tuple[int, Any]]:
            while running:
                (finished,), _ = self._ray.wait(list(running))
                worker, job = running.pop(finished)
                try:
                    result = self._ray.get(finished)
                except self._ray.exceptions.RayTaskError as error:
                    raise error.cause from None
                except self._ray.exceptions.RayError as error:
                    failures[job] += 1
                    if failures[job] > _MOST_FAILURES:
                        raise KatanError(f"worker {worker} keeps dying: {error}") from None
                    print(f"worker {worker} died; starting another", file=sys.stderr, flush=True)
                    self._ray.kill(self._actors[worker])
                    self._start([worker])
                    start(worker, job)
                else:
                    start(worker, next(waiting, None))
                    yield job, result

        for worker in range(len(self._actors)):
            start(worker, next(waiting, None))
        return finish()

    def close(self) -> None:
        for actor in self._actors.values():
            self._ray.kill(actor)
        if self._owns_ray:
            self._ray.shutdown()
