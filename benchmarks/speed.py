"""Our speed beside the peers', in one run. docs/performance.md has the method and the results.

    python benchmarks/speed.py [PART ...] [--peer-python PATH] [--earlier-python PATH]

fastcatan needs Python 3.12 and the alphabeta extra: in this Python, or in the one named. The parts
`house` and `environments` compare with an earlier release, in the other Python that you name.
"""

import argparse
import csv
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pettingzoo
import workloads
from turns import Rival, take_turns
from workloads import LIKE_FOR_LIKE

import katan_agents
import katan_env

GAMES, STEPS, REPEATS = 1024, 1500, 3


def report(what: str, rate: float, baseline: float | None = None, of: str = "") -> None:
    print(
        f"{what:<52}{rate:>12,.0f} /s" + (f"  {rate / baseline:5.2f}x {of}" if baseline else ""),
        flush=True,
    )


def medians(measure: Callable[[], dict[str, float]]) -> dict[str, float]:
    """Repeats take turns with their rivals, so that a slow spell of the machine hits all alike."""
    rounds = [measure() for _ in range(REPEATS)]
    return {name: statistics.median(each[name] for each in rounds) for name in rounds[0]}


def batch_rate(steps: int, **options: Any) -> float:
    return 1 / workloads.batch(GAMES, steps, **options)["wall"]


def batch(chosen: argparse.Namespace) -> None:
    with Rival(chosen.peer_python, "peers.py") as rival:
        peer = partial(rival.run, "batch", games=GAMES, steps=50)
        ours = partial(workloads.batch, GAMES, 50)
        runs: dict[str, Callable[[], dict[str, float]]] = {
            "peer": peer,
            "ours": partial(ours, **LIKE_FOR_LIKE),
            "blind peer": partial(peer, observations=False),
            "blind": partial(ours, **LIKE_FOR_LIKE, observations=False),
            "default": ours,
        }
        rates = {name: 1 / seconds["cpu"] for name, seconds in take_turns(runs, 40).items()}
    report("fastcatan: step, mask and observation", rates["peer"])
    report("GameBatch: step, mask and observation", rates["ours"], rates["peer"], "fastcatan")
    report("fastcatan: step and mask", rates["blind peer"])
    report("GameBatch: step and mask", rates["blind"], rates["blind peer"], "fastcatan")
    report("GameBatch: the default game, with trade", rates["default"])


def beside_earlier(
    chosen: argparse.Namespace, workload: str, earlier: dict[str, Any], ours: dict[str, Any]
) -> tuple[float, float, str]:
    """Our rate and the other Python's in CPU time, each with its own arguments."""
    with (
        Rival(chosen.earlier_python, "workloads.py") as theirs,
        Rival(sys.executable, "workloads.py") as own,
    ):
        pairs = [
            (own.run(workload, **ours)["cpu"], theirs.run(workload, **earlier)["cpu"])
            for _ in range(100)
        ]
    of = "this release" if chosen.earlier_python == sys.executable else "the earlier release"
    rate = 1 / statistics.median(seconds for seconds, _ in pairs)
    return rate, rate * statistics.median(one / other for one, other in pairs), of


def house(chosen: argparse.Namespace) -> None:
    """Each kind of game beside the earlier release's plain game at a table of the same size."""
    rules = {"dice_deck": 24, "friendly_robber": 2}
    six = {
        **dict.fromkeys(("partners", "no_robber", "no_longest_road", "no_largest_army"), True),
        "costs": "city: 2 grain + 2 ore",
        "card_deck": "5 knight, 0 monopoly",
    }
    kinds: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
        "no house rules": ({}, {}),
        "no house rules, no trade": (LIKE_FOR_LIKE, {}),
        "no house rules, no trade or observations": ({**LIKE_FOR_LIKE, "observations": False}, {}),
        "house rules": ({}, rules),
        "house rules, no trade": (LIKE_FOR_LIKE, rules),
        "partners, costs, deck and switches": ({}, six),
        "the same, no trade": (LIKE_FOR_LIKE, six),
        "house rules, small island, no trade": (
            {**LIKE_FOR_LIKE, "players": 3},
            {**rules, "board": "small"},
        ),
    }
    for what, (shared, more) in kinds.items():
        given = {"games": GAMES, "steps": 50, **shared}
        report(f"GameBatch: {what}", *beside_earlier(chosen, "batch", given, given | more))


def threads(_: argparse.Namespace) -> None:
    def compare(what: str) -> None:
        rates = medians(
            lambda: {str(n): batch_rate(4 * STEPS, **LIKE_FOR_LIKE, threads=n) for n in (1, 2)}
        )
        report(what, rates["2"], rates["1"], "one thread")

    compare("two threads")
    with subprocess.Popen([sys.executable, "-c", "for _ in range(10**10): pass"]) as hog:
        try:
            compare("two threads, while another process holds a core")
        finally:
            hog.kill()


def aec_rate(env: Any, steps: int = 20_000) -> float:
    loop = workloads.aec_steps(env)
    next(loop)
    started = time.perf_counter()
    for _ in range(steps):
        next(loop)
    return steps / (time.perf_counter() - started)


def aec(_: argparse.Namespace) -> None:
    rates = medians(
        lambda: {
            "peer": aec_rate(pettingzoo.make("aec", "classic/connect_four-v3")),
            "ours": aec_rate(katan_env.env()),
        }
    )
    report("PettingZoo's connect four: AEC loop", rates["peer"])
    report("katan_env.env(): AEC loop", rates["ours"], rates["peer"], "connect four")


def environments(chosen: argparse.Namespace) -> None:
    """Each beside the earlier release, which plays the same games."""
    kinds: dict[str, dict[str, Any]] = {"AEC loop": {"kind": "aec", "steps": 2000}}
    for rivals in ("random", "function"):
        given = {"kind": rivals, "steps": 200}
        kinds[f"Katan-v1 against {rivals}"] = given
        kinds[f"Katan-v1 against {rivals}, no trade"] = given | {"offers_per_turn": 0}
    for what, given in kinds.items():
        report(what, *beside_earlier(chosen, "environment", given, given))


def stock_rate(env: Any, rollouts: int, **settings: Any) -> float:
    from sb3_contrib import MaskablePPO

    model = MaskablePPO(
        "MlpPolicy", env, n_epochs=1, policy_kwargs={"net_arch": [256, 256]}, **settings
    )
    rollout = model.n_steps * model.n_envs
    model.learn(rollout)
    started = time.perf_counter()
    model.learn(rollouts * rollout, reset_num_timesteps=False)
    return float(rollouts * rollout / (time.perf_counter() - started))


def training(_: argparse.Namespace) -> None:
    import gymnasium

    from katan_agents.sb3 import KatanVecEnv

    plain = stock_rate(gymnasium.make("Katan-v1"), 3)
    batched = stock_rate(KatanVecEnv(256), 4, n_steps=128, batch_size=4096)
    with tempfile.TemporaryDirectory() as folder:
        config = katan_agents.TrainConfig(minutes=0.5, evaluations=0)
        run = katan_agents.train(Path(folder) / "run", config, progress=False)
        last = list(csv.DictReader((run / "progress.csv").read_text().splitlines()))[-1]
    ours = float(last["time/steps"]) / float(last["time/seconds"])
    report("stock MaskablePPO on Katan-v1", plain)
    report("stock MaskablePPO on 256 games of KatanVecEnv", batched)
    report("train.py", ours, plain, "stock on Katan-v1")
    report("train.py", ours, batched, "stock on KatanVecEnv")


def fresh_python(script: str, **environment: str) -> str:
    command = [sys.executable, "-c", script]
    return subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, check=True
    ).stdout


def start(_: argparse.Namespace) -> None:
    script = (
        "import time; started = time.perf_counter(); import katan_env\n"
        "env = katan_env.env(); env.reset(seed=0)\n"
        "env.step(env.last()[0]['action_mask'].argmax())\n"
        "print(time.perf_counter() - started)"
    )
    with tempfile.TemporaryDirectory() as cache:
        for warmth in ("cold", "warm"):
            seconds = float(fresh_python(script, NUMBA_CACHE_DIR=cache))
            print(f"{f'import to first step, cache {warmth}':<52}{seconds:>12.2f} s", flush=True)


def memory(_: argparse.Namespace) -> None:
    for games in (10_000, 100_000):
        script = (
            "import katan_env, psutil\n"
            "def play(games):\n"
            "    batch = katan_env.GameBatch(games, max_decisions=10)\n"  # uses every buffer
            "    for _ in range(12): batch.step(batch.random_actions())\n"
            "    return psutil.Process().memory_info().rss\n"
            f"play(1); before = play(1); print((play({games}) - before) / {games})"
        )
        print(
            f"{f'memory of {games:,} games':<52}{float(fresh_python(script)):>12,.0f} bytes a game"
        )


PARTS = {
    part.__name__: part
    for part in (batch, house, threads, aec, environments, start, memory, training)
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)} (all)")
    parser.add_argument("--peer-python", default=sys.executable)
    parser.add_argument("--earlier-python", default=sys.executable)
    chosen = parser.parse_args()
    if unknown := set(chosen.parts) - set(PARTS):
        parser.error(f"no part is called {min(unknown)}")
    for name in chosen.parts or PARTS:
        PARTS[name](chosen)


if __name__ == "__main__":
    main()
