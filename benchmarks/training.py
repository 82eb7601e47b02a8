"""Training's speed and memory on this machine. docs/performance.md has the results.

    python benchmarks/training.py [PART ...] [--other-python PATH] [--seconds 20]

PATH is a Python in which another release is installed, to measure beside this one. The machine
should be quiet. Each rate leaves out the first rollout, and all settings are the defaults but for
the ratings, which are off.
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

HERE = Path(__file__).parent
NETWORKS = {"default": "scorer-2", "board": "board", "Tiny": "tiny:Tiny"}


class Found(NamedTuple):
    rate: float  # decisions a second
    memory: int  # the peak PSS of all its processes, in bytes


def train(python: str, seconds: float, *flags: str, copies: int = 1) -> Found:
    """Several copies run at once, and their rates add up."""
    path = [str(HERE), str(HERE.parent / "examples"), *filter(None, [os.getenv("PYTHONPATH")])]
    environment, peak = os.environ | {"PYTHONPATH": os.pathsep.join(path)}, 0
    with tempfile.TemporaryDirectory() as folder:
        command = [python, "-m", "katan_agents", "train", "--minutes", str(seconds / 60), *flags]
        runs = [
            psutil.Popen(
                [*command, "--evaluations", "0", "--out", str(copy), "--seed", str(copy)],
                cwd=folder,
                env=environment,
                stderr=subprocess.DEVNULL,
            )
            for copy in range(copies)
        ]
        while any(run.poll() is None for run in runs):
            time.sleep(2)
            with suppress(psutil.Error):
                family = [runs[0], *runs[0].children(recursive=True)]
                peak = max(peak, sum(each.memory_full_info().pss for each in family))
        return Found(sum(_rate(Path(folder) / str(copy)) for copy in range(copies)), peak)


def _rate(run: Path) -> float:
    first, *_, last = csv.DictReader((run / "progress.csv").read_text().splitlines())
    steps, seconds = (
        float(last[key]) - float(first[key]) for key in ("time/steps", "time/seconds")
    )
    return steps / seconds


def rates(pythons: Sequence[str], seconds: float) -> None:
    for name, network in NETWORKS.items():
        ours, *others = (train(each, seconds, "--network", network) for each in pythons)
        print(f"{name}: {ours.rate:,.0f} /s in {ours.memory / 2**20:,.0f} MiB", end="")
        for other in others:
            print(f"; the other: {other.rate:,.0f} /s in {other.memory / 2**20:,.0f} MiB", end="")
            print(f"; {ours.rate / other.rate:.2f}x, {ours.memory / other.memory:.2f}x", end="")
        print(flush=True)


def cores(pythons: Sequence[str], seconds: float) -> None:
    """One run on two cores, against two separate runs on a core each."""
    for name in ("default", "board"):
        flags = ("--network", NETWORKS[name], "--threads")
        together = train(pythons[0], seconds, *flags, "2").rate
        apart = train(pythons[0], seconds, *flags, "1", copies=2).rate
        print(
            f"{name}: {together:,.0f} against {apart:,.0f} /s, {together / apart:.2f}", flush=True
        )


def extensions(pythons: Sequence[str], seconds: float) -> None:
    """What a loss, a critic and a memory cost."""
    for base, *others in (
        ("scorer-2", "guess_cards:Guessing", "privileged_critic:AllSeeing", "memory:Remembering"),
        ("board", "remembering_board:RememberingBoard"),
    ):
        plain = train(pythons[0], seconds, "--network", base).rate
        for network in others:
            rate = train(pythons[0], seconds, "--network", network).rate
            print(f"{network}: {rate:,.0f} /s, {rate / plain:.2f} of {base}", flush=True)


PARTS = {part.__name__: part for part in (rates, cores, extensions)}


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
