"""Objects that live on Ray actors, and are replaced when they die."""

import logging
import os
import re
import socket
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any
from unittest import mock

from katan_env.errors import KatanError
from katan_env.support.extras import require

_MOST_FAILURES = 3  # of one piece of work: after that, the work is taken to be what kills
_START_SECONDS = 300


def import_ray(address: str) -> Any:
    """Ray reads these settings as it is imported."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    if not address:
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # keeps any Ray to loopback
    return require("ray", "ray")


def without_dashboard() -> AbstractContextManager[Any]:
    """Keep a Ray head started in here from running its dashboard process at all.

    With the dashboard and usage reports both off, Ray still runs that process, and it asks the
    cloud providers' metadata addresses where it is.
    """
    return mock.patch("ray._private.node.Node.start_api_server", create=True)


def _connect(ray: Any, address: str, cores: int) -> None:
    quietly = {"logging_level": logging.ERROR, "log_to_driver": False}
    if not address:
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
    def __init__(self, make: Callable[[], Any]) -> None:
        self._guest = make()

    def is_ready(self) -> bool:
        return True

    def call(self, method: str, *arguments: Any) -> Any:
        return getattr(self._guest, method)(*arguments)


class Workers:
    """One actor for each maker. Without an address, it starts a Ray of its own on this machine."""

    def __init__(self, makers: Sequence[Callable[[], Any]], address: str = "") -> None:
        ray = self._ray = import_ray(address)
        self._owns_ray = not ray.is_initialized()
        if self._owns_ray:
            _connect(ray, address, len(makers))
        self._makers = makers
        self._host = ray.remote(num_cpus=1, scheduling_strategy="SPREAD")(_Host)
        self._actors: list[Any] = []
        try:
            if (cores := ray.cluster_resources().get("CPU", 0)) < len(makers):
                raise KatanError(
                    f"{len(makers)} workers need a core each; the cluster has {cores:g}"
                )
            self._actors = [self._host.remote(make) for make in makers]
            self._await(
                [actor.is_ready.remote() for actor in self._actors], len(makers), _START_SECONDS
            )
        except BaseException:
            self.close()
            raise

    def call_each(self, method: str, *arguments: Any) -> list[Any]:
        """Every worker's result, in their order."""
        shared = [self._ray.put(argument) for argument in arguments]
        results = dict(self._run(method, [shared] * len(self._actors)))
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

        for worker in range(len(self._actors)):
            start(worker, next(waiting, None))
        while running:
            (finished,) = self._await(list(running), 1, None)
            worker, job = running.pop(finished)
            try:
                result = self._ray.get(finished)
            except self._ray.exceptions.RayTaskError as error:
                raise error.cause from None
            except self._ray.exceptions.RayError as error:
                failures[job] += 1
                if failures[job] > _MOST_FAILURES:
                    raise KatanError(f"worker {worker} keeps dying: {error}") from None
                self._replace(worker)
                start(worker, job)
            else:
                start(worker, next(waiting, None))
                yield job, result

    def _replace(self, worker: int) -> None:
        print(f"worker {worker} died; starting another", file=sys.stderr, flush=True)
        self._ray.kill(self._actors[worker])
        self._actors[worker] = self._host.remote(self._makers[worker])
        self._await([self._actors[worker].is_ready.remote()], 1, _START_SECONDS)

    def _await(self, pending: list[Any], count: int, seconds: float | None) -> list[Any]:
        finished, _ = self._ray.wait(pending, num_returns=count, timeout=seconds)
        if len(finished) < count:
            raise KatanError(f"the cluster had no free core for a worker within {seconds} seconds")
        return list(finished)

    def close(self) -> None:
        for actor in self._actors:
            self._ray.kill(actor)
        if self._owns_ray:
            self._ray.shutdown()
