"""From the first `train` to its first logged rollout, with an empty compile cache.

    python benchmarks/first_start.py --release-python PATH

PATH is a Python in which the other release is installed. Both train with their default settings.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil


def has_logged(log: Path) -> bool:
    return log.exists() and len(log.read_bytes().splitlines()) > 1


def first_rollout(python: str) -> tuple[float, float]:
    """Seconds on the clock, and seconds of CPU time in all its processes."""
    with tempfile.TemporaryDirectory() as name:
        environment = {**os.environ, "NUMBA_CACHE_DIR": str(Path(name, "cache"))}
        command = [python, "-m", "katan_agents", "train", "--minutes", "10", "--out", "run"]
        started = time.perf_counter()
        with psutil.Popen(command, cwd=name, env=environment, stderr=subprocess.DEVNULL) as process:
            try:
                while not has_logged(Path(name, "run", "progress.csv")):
                    if process.poll() is not None:
                        sys.exit(f"{' '.join(command)} exited with {process.returncode}")
                    time.sleep(0.1)
                family = [process, *process.children(recursive=True)]
                return time.perf_counter() - started, sum(sum(p.cpu_times()[:4]) for p in family)
            finally:
                process.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release-python", required=True, metavar="PATH")
    parser.add_argument("--rounds", type=int, default=1)
    chosen = parser.parse_args()
    pythons = (sys.executable, chosen.release_python)
    rounds = [[first_rollout(python) for python in pythons] for _ in range(chosen.rounds)]
    for index, clock in enumerate(("on the clock", "of CPU time")):
        ours, release = (statistics.median(each[side][index] for each in rounds) for side in (0, 1))
        print(f"{ours:6.1f} s {clock:<13} was {release:6.1f}  {ours / release:5.2f}x the time")


if __name__ == "__main__":
    main()
