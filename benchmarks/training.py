"""Training beside release 1's, on this machine. docs/performance.md has the results.

    python benchmarks/training.py --release-python PATH [PART ...] [--keep FOLDER]

PATH is a Python in which release 1 is installed. `strength` takes twenty minutes, unless the folder
already holds its runs.
"""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

EXAMPLES = Path(__file__).parent.parent / "examples"
OFFICIAL = ("--rules", "official", "--offers-per-turn", 0)


def katan(python: str, *words: object) -> str:
    command = [python, "-m", "katan_agents", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def train(python: str, run: Path, *flags: object) -> tuple[float, float]:
    """The run's decisions and seconds."""
    if not run.exists():
        katan(python, "train", "--out", run, *flags)
    last = list(csv.DictReader((run / "progress.csv").read_text().splitlines()))[-1]
    return float(last["time/steps"]), float(last["time/seconds"])


def strength(release: str, folder: Path) -> None:
    """Four minutes of the default settings, against three copies of release 1's twelve."""
    old, new = folder / "release-12-minutes", folder / "4-minutes"
    for python, run, minutes in ((release, old, 12), (sys.executable, new, 4)):
        decisions, seconds = train(python, run, "--minutes", minutes)
        print(f"{run.name}: {decisions:,.0f} decisions in {seconds:.0f} s", flush=True)
    for name, rules in (("official, no offers", OFFICIAL), ("default", ())):
        games = ("--games", 8000, "--seed", 2026, "--json")
        found = json.loads(katan(sys.executable, "evaluate", new, "--against", old, *games, *rules))
        low, high = found["interval"]
        print(f"{name}: {found['win_rate']:.1%} ({low:.1%} to {high:.1%})", flush=True)


def rates(release: str, folder: Path) -> None:
    """Decisions a second, without ratings."""
    runs = {
        "release 1": (release,),
        "default": (sys.executable,),
        "scorer-1": (sys.executable, "--network", "scorer-1"),
        "board": (sys.executable, "--network", "board", "--players", 4, *OFFICIAL),
    }
    found = {}
    for name, (python, *flags) in runs.items():
        decisions, seconds = train(
            str(python), folder / name, "--minutes", 0.4, "--evaluations", 0, *flags
        )
        found[name] = decisions / seconds
        print(f"{name}: {found[name]:,.0f} /s, {found[name] / found['release 1']:.2f}x", flush=True)


def inside_torch(release: str, folder: Path) -> None:
    """The share of a small network's training that goes to the network, its loss and optimiser."""
    sys.path.append(str(EXAMPLES))
    import my_network

    import katan_agents
    from katan_agents.players import torch_network
    from katan_agents.ppo.learner import Learner
    from katan_agents.runs.trainer import Trainer

    seconds: Counter[str] = Counter()

    def timed(owner: Any, name: str) -> None:
        function = getattr(owner, name)

        def wrapper(*arguments: Any) -> Any:
            started = time.process_time()
            result = function(*arguments)
            seconds[name] += time.process_time() - started  # type: ignore[assignment]
            return result

        setattr(owner, name, wrapper)

    for owner, name in ((torch_network, "log_policy"), (Learner, "descend"), (Trainer, "run")):
        timed(owner, name)
    config = katan_agents.TrainConfig(
        network=my_network.Net, steps=500_000, threads=1, evaluations=0
    )  # type: ignore[arg-type]
    with tempfile.TemporaryDirectory() as scratch:
        katan_agents.train(scratch, config, progress=False)
    share = (seconds["log_policy"] + seconds["descend"]) / seconds["run"]
    print(f"inside torch: {share:.0%} of {seconds['run']:.0f} s", flush=True)


PARTS = {part.__name__: part for part in (rates, inside_torch, strength)}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)} (all)")
    parser.add_argument("--release-python", required=True)
    parser.add_argument("--keep", type=Path, help="a folder for the runs")
    chosen = parser.parse_args()
    if unknown := set(chosen.parts) - set(PARTS):
        parser.error(f"no part is called {min(unknown)}")
    with tempfile.TemporaryDirectory() as scratch:
        for name in chosen.parts or PARTS:
            PARTS[name](chosen.release_python, chosen.keep or Path(scratch))


if __name__ == "__main__":
    main()
