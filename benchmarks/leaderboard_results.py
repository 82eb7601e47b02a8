"""Make the files in benchmarks/results/ that are missing. It takes hours, and may be stopped.

python benchmarks/leaderboard_results.py

Run it again to go on: training resumes in runs/leaderboard/, and games from their journals there.
"""

import os
import re
from pathlib import Path

import katan_agents
from katan_agents.players.names import NUMBERED_CHAMPIONS
from katan_env.support.machine import usable_cores

ROOT = Path(__file__).parent.parent
RESULTS, RUNS = ROOT / "benchmarks" / "results", Path("runs/leaderboard")
STEPS, SEEDS = 5_000_000, [0, 1, 2]
AGENTS = ("random", "haggler", "greedy", *NUMBERED_CHAMPIONS)
STUDIES = {"default": "", "board": "board"}  # each with its network
SEARCH = f"search:{NUMBERED_CHAMPIONS[-1]}"  # hundreds of times slower, so its result is quick


def result_file(name: str) -> Path:
    return RESULTS / f"{re.sub('[^a-z0-9]+', '-', name)}.json"


def measure(name: str, agent: str, quick: bool = False) -> None:
    if (file := result_file(name)).exists():
        return
    journal = RUNS / f"{file.stem}.jsonl"
    settings = {"processes": usable_cores(), "progress": True, "journal": journal}
    print(result := katan_agents.benchmark(agent, quick=quick, **settings), end="\n\n", flush=True)
    if result.score is None or result.agent["unfinished"]:
        raise SystemExit(f"{name} has no whole result")
    result.save(file)


def train(study: Path, network: str) -> None:
    if any(study.glob("*/resume.safetensors")):
        katan_agents.resume(study)
    else:
        config = katan_agents.TrainConfig(network=network, steps=STEPS, threads=1)
        katan_agents.train(study, config, seeds=SEEDS)


def main() -> None:
    os.chdir(ROOT)  # so that a result names its study without this machine's folders
    for folder in (RUNS, RESULTS):
        folder.mkdir(parents=True, exist_ok=True)
    for name in AGENTS:
        measure(name, name)
    for name, network in STUDIES.items():
        if not result_file(name).exists():
            train(RUNS / name, network)
        measure(name, (RUNS / name).as_posix())
    measure(SEARCH, SEARCH, quick=True)


if __name__ == "__main__":
    main()
