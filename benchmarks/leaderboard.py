"""Write docs/leaderboard.md from the files in benchmarks/results/.

python benchmarks/leaderboard.py
"""

from pathlib import Path

from leaderboard_results import RESULTS, ROOT, RUNS, SEEDS, STEPS

from katan_agents import BenchmarkResult
from katan_agents.benchmarking import suite
from katan_agents.evaluation.tables import for_markdown
from katan_env.support.files import files_in, write_atomically

PAGE = ROOT / "docs" / "leaderboard.md"
_TEXT = """\
<!-- Made by `python benchmarks/leaderboard.py` from benchmarks/results/. Do not edit it. -->

# Leaderboard

Win rates in percent on [the suite `{suite}`](benchmark.md), with {games:,} games in each scenario.
The score is their mean, with its 95% interval.

{table}

- `default` and `board` are [studies](studies.md), trained from fresh weights for
  {steps:,} decisions a seed. Their intervals cover the spread between seeds. The command is
  `katan train --seeds {seeds} --steps {steps} --threads 1`, with `--network board` for the second.
- A quick row has a tenth of the games.
- `champion-2` meets copies of itself in three scenarios, where it wins exactly an even share.

`python benchmarks/leaderboard_results.py` measures the rows. Each has a file in
`benchmarks/results/`, with its release and the hash of its weights.
For a paired comparison with your own result:

```sh
katan compare mine.json benchmarks/results/champion-2.json
```
"""


def cells(result: BenchmarkResult) -> list[str]:
    about, score = result.agent, "none"
    marks = [f"{len(about['seeds'])} seeds"] * bool(about["seeds"])
    marks += ["quick"] * result.quick + ["sees all cards"] * about["sees_all_cards"]
    name = ", ".join([about["name"].removeprefix(f"{RUNS.as_posix()}/"), *marks])
    if result.score is not None and result.interval:
        low, high = result.interval
        score = f"**{100 * result.score:.1f}** ({100 * low:.1f} to {100 * high:.1f})"
    rates = (row.win_rate for row in result.scenarios)
    return [for_markdown(name), score, *("-" if it is None else f"{100 * it:.1f}" for it in rates)]


def page(folder: Path = RESULTS) -> str:
    results = map(BenchmarkResult.load, files_in(folder, ".json") if folder.is_dir() else ())
    ranked = sorted(results, key=lambda result: 1 if result.score is None else -result.score)
    heads = ["Agent", "Score", *suite.SCENARIOS]
    rows = [heads, ["---", *["--:"] * (len(heads) - 1)], *map(cells, ranked)]
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows) if ranked else "No results yet."
    seeds = " ".join(map(str, SEEDS))
    return _TEXT.format(suite=suite.SUITE, games=suite.GAMES, table=table, steps=STEPS, seeds=seeds)


if __name__ == "__main__":
    write_atomically(PAGE, page().encode())
