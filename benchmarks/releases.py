"""Batches, records and datasets beside an earlier release's, at their usual size and ten times it.

    python benchmarks/releases.py --release-python PATH [PART ...]

PATH is a Python in which the other release is installed. The figures are medians, in CPU time
unless they say otherwise.
"""

import argparse
import sys
import tempfile
from functools import partial
from typing import Any

from turns import Rival, take_turns
from workloads import LIKE_FOR_LIKE

GAMES, RECORDS = 1024, 48


def compare(
    ours: Rival, release: Rival, rounds: int, workload: str, **arguments: Any
) -> dict[str, dict[str, float]]:
    rivals = {"ours": ours, "release": release}
    runs = {name: partial(rival.run, workload, **arguments) for name, rival in rivals.items()}
    return take_turns(runs, rounds)


def report(what: str, times: dict[str, dict[str, float]], unit: str, clock: str = "cpu") -> None:
    ours, release = (times[name][clock] * {"ns": 1e9, "ms": 1e3}[unit] for name in times)
    print(f"{what:<54}{ours:9.2f} {unit}  was {release:8.2f}  {release / ours:6.2f}x", flush=True)


def batch(ours: Rival, release: Rival) -> None:
    for what, games, options in (
        ("step, mask and observation", GAMES, LIKE_FOR_LIKE),
        ("step, mask and observation", 10 * GAMES, LIKE_FOR_LIKE),
        ("step and mask", GAMES, {**LIKE_FOR_LIKE, "observations": False}),
        ("the default game", GAMES, {}),
    ):
        steps = 50 * GAMES // games
        times = compare(ours, release, 30, "batch", games=games, steps=steps, **options)
        report(f"{what}, {games:,} games", times, "ns")


def report_growth(small: dict[str, float], large: dict[str, float]) -> None:
    print(f"  with ten times as many, each takes {large['cpu'] / small['cpu']:.2f} times as long")


def records(ours: Rival, release: Rival) -> None:
    compare(ours, release, 1, "evaluation", games=4, records=True)  # loads the kernels
    plain, saving = (
        compare(ours, release, 3, "evaluation", games=RECORDS, records=saves)
        for saves in (False, True)
    )
    report(f"a game of {RECORDS} in an evaluation", plain, "ms")
    for clock in ("cpu", "wall"):
        report(f"with record_to, in {clock} time", saving, "ms", clock)
        cost = [f"{saving[name][clock] / plain[name][clock]:.1f}" for name in plain]
        print(f"  which is {cost[0]} times the time without; was {cost[1]}", flush=True)
    sizes = {
        str(n): partial(ours.run, "evaluation", games=n, records=True)
        for n in (RECORDS, 10 * RECORDS)
    }
    report_growth(*take_turns(sizes, 3).values())


def dataset(ours: Rival, release: Rival) -> None:
    with tempfile.TemporaryDirectory() as folder:
        with Rival(sys.executable, "workloads.py") as writer:  # a reader must know none of the text
            writer.run("evaluation", games=10 * RECORDS, records=True, folder=folder)
        compare(ours, release, 1, "dataset", folder=folder, records=1)  # loads the kernels
        times = compare(ours, release, 1, "dataset", folder=folder, records=RECORDS)
        report(f"a record of {RECORDS}, loaded and made into rows", times, "ms")
        report_growth(times["ours"], ours.run("dataset", folder=folder, records=10 * RECORDS))
        for name, rival, count in (
            ("ours", ours, RECORDS),
            ("ours", ours, 10 * RECORDS),
            ("the release", release, 3),  # which is slow to trace
        ):
            peak = rival.run("dataset_memory", folder=folder, records=count)["peak"]
            print(f"  {name}, {count} records: a peak of {peak:.2f} times the arrays", flush=True)


PARTS = {part.__name__: part for part in (batch, records, dataset)}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)} (all)")
    parser.add_argument("--release-python", required=True, metavar="PATH")
    chosen = parser.parse_args()
    if unknown := set(chosen.parts) - set(PARTS):
        parser.error(f"no part is called {min(unknown)}")
    for name in chosen.parts or PARTS:
        with (
            Rival(sys.executable, "workloads.py") as ours,
            Rival(chosen.release_python, "workloads.py") as release,
        ):
            PARTS[name](ours, release)


if __name__ == "__main__":
    main()
