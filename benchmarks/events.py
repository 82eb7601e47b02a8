"""What events and datasets cost. README.md in this folder has the results.

python benchmarks/events.py batch
python benchmarks/events.py table games     (a folder of records)
python benchmarks/events.py memory games    (which must hold a million decisions)
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from katan_env import GameBatch, Record, events, to_dataset

WRITE = """
import resource, sys, time
from pathlib import Path
from katan_env import Record, save_dataset
paths = sorted(Path(sys.argv[1]).glob("*.katan"))[: int(sys.argv[2])]
decisions, _ = save_dataset(map(Record.load, paths), sys.argv[3])
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
print(f"{decisions:,} decisions: {peak:.0f} MiB at the peak, {time.process_time():.0f} s")
"""


def seconds_of_steps(batch: GameBatch, steps: int) -> float:
    started = time.process_time()
    for _ in range(steps):
        batch.step(batch.random_actions())
    return time.process_time() - started


def batch() -> None:
    """Both play the same games, in short turns."""
    for games in (64, 1024, 8192):
        pair = [GameBatch(games, seed=0, events=length) for length in (0, 32)]
        steps = 2**16 // games
        times = [[seconds_of_steps(each, steps) for each in pair] for _ in range(80)][20:]
        rate = games * steps / statistics.median(plain for plain, _ in times)
        share = statistics.median(plain / other for plain, other in times)
        print(f"{games} games: {rate:,.0f} decisions/s; with 32 events, {share:.2f} of that")


def table(folder: str) -> None:
    paths = sorted(Path(folder).glob("*.katan"))[:1000]
    events(map(Record.load, paths[:1]))
    started = time.process_time()
    records = list(map(Record.load, paths))
    loaded = time.process_time()
    rows, seconds = len(events(records)["game"]), time.process_time() - loaded
    print(
        f"{len(paths)} games, {rows:,} rows: {seconds:.1f} s, and {loaded - started:.1f} s to load"
    )


def memory(folder: str) -> None:
    """A tenth of the records, and all of them, each in a new process. It needs Linux."""
    count = len(list(Path(folder).glob("*.katan")))
    to_dataset([Record.load(next(Path(folder).glob("*.katan")))])  # or the first would compile
    with tempfile.TemporaryDirectory() as scratch:
        settings = {"cwd": scratch, "env": os.environ | {"MINARI_DATASETS_PATH": scratch}}
        for out in ("d{}.npz", "d{}.parquet", "minari:d-v{}"):
            for games in (count // 10, count):
                print(out.format(games), end=", ", flush=True)
                given = Path(folder).resolve(), str(games), out.format(games)
                subprocess.run([sys.executable, "-c", WRITE, *given], check=True, **settings)  # type: ignore[call-overload]


if __name__ == "__main__":
    {"batch": batch, "table": table, "memory": memory}[sys.argv[1]](*sys.argv[2:])  # type: ignore[operator]
