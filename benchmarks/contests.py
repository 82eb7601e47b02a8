"""Games a second in a contest of `board` against `greedy`.

    python benchmarks/contests.py [--other-python PATH] [--games 1000] [--rounds 3]

PATH is a Python in which an earlier release is installed. It trains the checkpoint that both play.
A command is timed whole, with Python's start. A call of `evaluate` is timed after a short one.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from functools import partial

from turns import take_turns

CALL = """
import sys, time, katan_agents
katan_agents.evaluate("run", "greedy", 4)
start = time.perf_counter()
katan_agents.evaluate("run", "greedy", int(sys.argv[1]), processes=1)
print(time.perf_counter() - start)
"""


def run(python: str, folder: str, *words: str) -> str:
    done = subprocess.run([python, *words], cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def games_a_second(python: str, folder: str, games: int) -> dict[str, float]:
    seconds = {"evaluate(processes=1)": float(run(python, folder, "-c", CALL, str(games)))}
    for flags in ("", " --processes 1"):
        command = f"-m katan_agents evaluate run --against greedy --games {games}{flags}"
        start = time.perf_counter()
        run(python, folder, *command.split())
        seconds[f"katan evaluate{flags}"] = time.perf_counter() - start
    return {way: games / each for way, each in seconds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--other-python")
    parser.add_argument("--games", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=3)
    chosen = parser.parse_args()
    pythons = {"this": sys.executable} | ({"other": it} if (it := chosen.other_python) else {})
    with tempfile.TemporaryDirectory() as folder:
        training = "-m katan_agents train --network board --steps 2000 --evaluations 0 --out run"
        run(chosen.other_python or sys.executable, folder, *training.split())
        for python in pythons.values():  # compiles
            run(python, folder, "-c", CALL, "48")
        runs = {
            name: partial(games_a_second, python, folder, chosen.games)
            for name, python in pythons.items()
        }
        speeds = take_turns(runs, chosen.rounds)
    for way, speed in speeds["this"].items():
        other = speeds.get("other", {}).get(way)
        beside = f", {speed / other:.2f} times the other's {other:.1f}" if other else ""
        print(f"{way}: {speed:.1f} games a second{beside}")


if __name__ == "__main__":
    main()
