"""Rivals in their own Pythons, taking short turns so that a slow spell of the machine hits all."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self


class Stopwatch:
    """Adds up the seconds spent inside `with`: of this process's CPU, and on the wall."""

    def __init__(self) -> None:
        self.cpu = self.wall = 0.0

    def __enter__(self) -> None:
        self.wall -= time.perf_counter()
        self.cpu -= time.process_time()

    def __exit__(self, *_: object) -> None:
        self.cpu += time.process_time()
        self.wall += time.perf_counter()

    def each(self, count: int) -> dict[str, float]:
        return {"cpu": self.cpu / count, "wall": self.wall / count}


def serve(*workloads: Callable[..., dict[str, float]]) -> None:
    """Answer a `Rival`'s requests until it closes the pipe."""
    by_name = {workload.__name__: workload for workload in workloads}
    for line in sys.stdin:
        name, arguments = json.loads(line)
        print(json.dumps(by_name[name](**arguments)), flush=True)


class Rival:
    """A script of this folder that calls `serve`, running in some Python."""

    def __init__(self, python: str, script: str) -> None:
        self._command = [python, str(Path(__file__).with_name(script))]
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(self._command, stdin=pipe, stdout=pipe, text=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.terminate()
        self._process.wait()

    def run(self, workload: str, **arguments: Any) -> dict[str, float]:
        assert self._process.stdin and self._process.stdout
        print(json.dumps([workload, arguments]), file=self._process.stdin, flush=True)
        if not (answer := self._process.stdout.readline()):
            sys.exit(f"{' '.join(self._command)} failed")
        return dict(json.loads(answer))


def take_turns(
    runs: Mapping[str, Callable[[], dict[str, float]]], rounds: int
) -> dict[str, dict[str, float]]:
    """The median of each figure of each run."""
    results = [{name: run() for name, run in runs.items()} for _ in range(rounds)]
    return {
        name: {key: statistics.median(each[name][key] for each in results) for key in figures}
        for name, figures in results[0].items()
    }
