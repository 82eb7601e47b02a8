"""Training's speed and memory on this machine. docs/performance.md has the results.

    python benchmarks/training.py [PART ...] [--other-python PATH] [--seconds 20]

PATH is a Python in which another release is installed, to measure beside this one. All settings are
the defaults, but evaluations are off. The rivals take turns of a second, and are suspended in
between, so that a slow spell of the machine hits them all. It needs Linux.
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

HERE = Path(__file__).parent
EXAMPLES = HERE.parent / "examples" / "networks"
NETWORKS = {"default": "scorer-2", "board": "board", "Tiny": "tiny:Tiny"}
TURN, POLL = 1.0, 0.02  # seconds


class Run:
    """A training run with a clock that goes only while it does."""

    def __init__(self, folder: Path, python: str, network: str, *flags: str) -> None:
        path = [str(HERE), str(EXAMPLES), *filter(None, [os.getenv("PYTHONPATH")])]
        endless = ["--minutes", "1000000", "--evaluations", "0", "--out", "run"]
        self._process = psutil.Popen(
            [python, "-m", "katan_agents", "train", "--network", network, *endless, *flags],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(path)},
            stderr=subprocess.DEVNULL,
        )
        self._log, self._size, self.clock = folder / "run" / "progress.csv", 0, 0.0
        self.marks: list[tuple[float, int]] = []  # the clock and the decisions, after rollouts

    def processes(self) -> list[psutil.Process]:
        return [self._process, *self._process.children(recursive=True)]

    def watch(self, seconds: float) -> None:
        if self._process.poll() is not None:
            sys.exit(f"{' '.join(self._process.args)} failed")
        self.clock += seconds
        if self._log.exists() and (size := self._log.stat().st_size) > self._size:
            self._size, rows = size, list(csv.DictReader(self._log.read_text().splitlines()))
            self.marks += [(self.clock, int(row["time/steps"])) for row in rows[-1:]]

    @property
    def rate(self) -> float:
        (start, first), *_, (stop, last) = self.marks
        return (last - first) / (stop - start)


def take_turn(runs: Sequence[Run], seconds: float) -> None:
    processes = [each for run in runs for each in run.processes()]
    for each in processes:
        each.resume()
    started = last = time.perf_counter()
    while last - started < seconds:
        time.sleep(POLL)
        now = time.perf_counter()
        for run in runs:
            run.watch(now - last)
        last = now
    for each in [each for run in runs for each in run.processes()]:
        each.suspend()


@contextmanager
def running(*command: str) -> Iterator[Run]:
    with tempfile.TemporaryDirectory() as folder:
        run = Run(Path(folder), *command)
        try:
            yield run
        finally:
            for each in run.processes():
                each.kill()


def measure(seconds: float, *rivals: Sequence[Sequence[str]]) -> list[float]:
    """Each rival's decisions a second. A rival is one or more runs, which go at the same time."""
    with ExitStack() as stack:
        groups = [[stack.enter_context(running(*each)) for each in rival] for rival in rivals]
        runs = [run for group in groups for run in group]
        while starting := [run for run in runs if not run.marks]:
            take_turn(starting, TURN)
        for run in runs:
            run.marks.clear()
        while any(len(run.marks) < 2 or run.clock - run.marks[0][0] < seconds for run in runs):
            for group in groups:
                take_turn(group, TURN)
        return [sum(run.rate for run in group) for group in groups]


def rates(pythons: Sequence[str], seconds: float) -> None:
    for name, network in NETWORKS.items():
        ours, *others = measure(seconds, *([(python, network)] for python in pythons))
        beside = "".join(f", {ours / each:.2f} times the other's {each:,.0f}" for each in others)
        print(f"{name}: {ours:,.0f} /s{beside}", flush=True)


def cores(pythons: Sequence[str], seconds: float) -> None:
    """One run on two cores, against two separate runs on a core each."""
    for name in ("default", "board"):
        run = (pythons[0], NETWORKS[name], "--threads")
        one, two = measure(seconds, [(*run, "2")], [(*run, "1"), (*run, "1", "--seed", "1")])
        print(f"{name}: {one:,.0f} against {two:,.0f} /s, {one / two:.2f}", flush=True)


def extensions(pythons: Sequence[str], seconds: float) -> None:
    """What a loss, a critic and a memory cost."""
    for networks in (
        ("scorer-2", "guess_cards:Guessing", "privileged_critic:AllSeeing", "memory:Remembering"),
        ("board", "remembering_board:RememberingBoard"),
    ):
        plain, *others = measure(seconds, *([(pythons[0], each)] for each in networks))
        for network, rate in zip(networks[1:], others, strict=True):
            print(f"{network}: {rate:,.0f} /s, {rate / plain:.2f} of {networks[0]}", flush=True)


def algorithms(pythons: Sequence[str], seconds: float) -> None:
    """What other algorithms cost the default network."""
    flags = {
        "ppo": (),
        "a subclass of PPO": ("--algorithm", "own_ppo:Unchanged"),
        "mmd near champion-2": ("--algorithm", "mmd", "--algorithm-args", "reference=champion-2"),
        "mmd near a moving copy": ("--algorithm", "mmd"),
    }
    runs = ([(pythons[0], NETWORKS["default"], *each)] for each in flags.values())
    found = measure(seconds, *runs)
    for name, rate in zip(flags, found, strict=True):
        print(f"{name}: {rate:,.0f} /s, {rate / found[0]:.2f} of ppo", flush=True)


def memory(pythons: Sequence[str], seconds: float) -> None:
    """The peak PSS of all a default run's processes. It runs alone, or others would share pages."""
    for python in pythons:
        with running(python, NETWORKS["default"]) as run:
            peak = 0
            while not run.marks or run.clock - run.marks[0][0] < seconds:
                take_turn([run], TURN / 4)
                peak = max(peak, sum(each.memory_full_info().pss for each in run.processes()))
        print(f"{python}: {peak / 2**20:,.0f} MiB", flush=True)


PARTS = {part.__name__: part for part in (rates, cores, extensions, algorithms, memory)}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)} (all)")
    parser.add_argument("--other-python", metavar="PATH")
    parser.add_argument("--seconds", type=float, default=20)
    chosen = parser.parse_args()
    if unknown := set(chosen.parts) - set(PARTS):
        parser.error(f"no part is called {min(unknown)}")
    for name in chosen.parts or PARTS:
        PARTS[name]([sys.executable, *filter(None, [chosen.other_python])], chosen.seconds)


if __name__ == "__main__":
    main()
