"""Search for a learning rate and an entropy bonus with Optuna, which you install yourself.

python optuna_sweep.py --trials 20 --steps 1000000 --out runs/sweep
"""

import argparse
from pathlib import Path

import optuna

import katan_agents

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--trials", type=int, default=20)
parser.add_argument("--steps", type=int, default=1_000_000, help="of training in a trial")
parser.add_argument("--games", type=int, default=1000, help="that judge a trial")
parser.add_argument("--threads", type=int, default=0)
parser.add_argument("--out", type=Path, default=Path("runs/sweep"))
chosen = parser.parse_args()


def win_rate(trial: optuna.Trial) -> float:
    config = katan_agents.TrainConfig(
        learning_rate=trial.suggest_float("learning_rate", 5e-4, 2e-2, log=True),
        entropy=trial.suggest_float("entropy", 0.005, 0.1, log=True),
        steps=chosen.steps,
        threads=chosen.threads,
        seed=trial.number,  # so that no setting is chosen for suiting one seed
        evaluations=0,
    )
    run = katan_agents.train(chosen.out / f"trial-{trial.number}", config, progress=False)
    # Not seed 0, so that the default games of `evaluate` are left to judge the winner.
    return katan_agents.evaluate(run, "greedy", chosen.games, seed=1).agents[0].win_rate


chosen.out.mkdir(parents=True, exist_ok=True)
sweep = optuna.create_study(
    study_name="sweep",
    storage=f"sqlite:///{chosen.out / 'optuna.db'}",  # the same command then adds more trials
    load_if_exists=True,
    direction="maximize",
)
sweep.optimize(win_rate, n_trials=chosen.trials, catch=FloatingPointError)

flags = " ".join(f"--{key.replace('_', '-')} {it:.2g}" for key, it in sweep.best_params.items())
print(f"The best trial won {sweep.best_value:.1%}, partly by luck. Check it on new seeds:")
print(f"katan train {flags} --steps {chosen.steps} --seeds 1000 1001 1002 --out runs/tuned")
