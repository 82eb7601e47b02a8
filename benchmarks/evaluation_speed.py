"""`katan evaluate` of an agent against itself, here and in release 1, side by side.

    python benchmarks/evaluation_speed.py --baseline PYTHON [--games 1000 10000] [--processes 2]

PYTHON is an interpreter in which release 1 is installed. The whole command is timed, from its
start, and both must print the same figures. It needs a Unix.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from typing import Any, NamedTuple


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float  # of all its processes
    megabytes: float  # the peak of the largest
    figures: list[dict[str, Any]]


def run(python: str, agent: str, games: int, processes: int) -> Run:
    command = [python, "-m", "katan_agents", "evaluate", agent, "--against", agent, "--json"]
    command += ["--games", str(games), "--processes", str(processes)]
    with tempfile.TemporaryDirectory() as elsewhere, tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=elsewhere, stdout=output, stderr=subprocess.DEVNULL)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if process.returncode:
            sys.exit(f"failed: {' '.join(command)}")
        output.seek(0)
        agents = json.load(output)["agents"]
    figures = [{k: v for k, v in each.items() if k not in ("name", "fallbacks")} for each in agents]
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Run(seconds, usage.ru_utime + usage.ru_stime, megabytes, figures)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline", required=True, metavar="PYTHON")
    parser.add_argument("--agent", default="champion-1")
    parser.add_argument("--games", type=int, nargs="+", default=[1000, 10_000])
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    chosen = parser.parse_args()
    sides = {
        "release 1": (chosen.baseline, chosen.agent.replace("champion-1", "champion")),
        "now": (sys.executable, chosen.agent),
    }
    for side in sides.values():
        run(*side, 4, 1)  # fills the compile cache
    for games in chosen.games:
        pairs = [
            [run(*side, games, chosen.processes) for side in sides.values()]
            for _ in range(chosen.repeats)
        ]
        for name, runs in zip(sides, zip(*pairs, strict=True), strict=True):
            seconds, cpu_seconds, megabytes = (
                statistics.median(each[field] for each in runs) for field in range(3)
            )
            print(
                f"{games} games, {name}: {games / seconds:.1f} a second, "
                f"{games / cpu_seconds:.1f} a CPU second, {megabytes:.0f} MiB"
            )
        wall = statistics.median(old.seconds / new.seconds for old, new in pairs)
        cpu = statistics.median(old.cpu_seconds / new.cpu_seconds for old, new in pairs)
        same = all(old.figures == new.figures for old, new in pairs)
        print(f"{games} games: {wall:.2f}x, {cpu:.2f}x in CPU time; same results: {same}")


if __name__ == "__main__":
    main()
