"""The settings of a run. Each is a flag, a TOML key and a row of docs/training.md.

curriculum.py has those of the games.
"""

# ruff: noqa: RUF009 (`setting` makes a field)

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from katan_env.errors import KatanError
from katan_env.support import checks
from katan_env.support.checks import flag

from ..networks.architecture import plain_arguments
from ..networks.scorer.weights import WIDTH_STEPS, check_width
from ..parallel.cluster import WAIT_SECONDS
from ..registry import pinned
from .checked_settings import Default, as_whole, one_of, real, setting, several, text, whole
from .curriculum import GameSettings, check_rules, sizes_that_fit

OPTIMIZERS = ("muon", "adam", "adamw", "rmsprop", "sgd")
ALGORITHMS = ("ppo", "soft-ppo", "mmd", "distill")
SCHEDULES = ("linear", "cosine", "constant")
_SHARE, _WEIGHT = real(0, 1), real(0, 10)


def _seed(name: str, given: Any) -> int:
    return checks.integer(name, as_whole(checks.seed_from_text(given)), 0)


def _width(name: str, given: Any) -> int:
    return check_width(name, as_whole(given))


@dataclass(frozen=True, kw_only=True)
class TrainConfig(GameSettings):
    """How to train. Each table draws one of the values that an option of the game is given.

    A default of None depends on the network, the algorithm, the device or `init`.
    """

    minutes: float = setting(10.0, real(1e-6), "How long to train, without start-up.")
    steps: int = setting(
        0, whole(0), "Train for this many decisions instead, which repeats exactly."
    )
    seed: int = setting(0, _seed, "Seeds the weights and the games.")
    threads: int = setting(
        0, whole(0, 256), "Cores to use, with a process on each; 0 is all of them, up to 8."
    )
    device: str = setting("cpu", text, "Where torch runs: cpu, cuda, or any other of its devices.")
    bfloat16: bool | None = setting(
        None, flag, "Compute in bfloat16. By default, as the network says, where it is native."
    )
    compile: bool = setting(False, flag, "Use torch.compile, which needs a C++ compiler.")
    workers: int = setting(0, whole(0, 4096), "Ray actors that play the games; 0 plays here.")
    ray_address: str = setting("", text, "A Ray cluster to join; without one, Ray starts locally.")
    ray_wait: float = setting(
        WAIT_SECONDS, real(0, 1e9), "Seconds to wait for a cluster to have the cores."
    )

    reward: str = setting("", text, "Your reward function, as module:function.")
    point_reward: float = setting(
        0.03, _WEIGHT, "Without one: the reward for a point, on top of 1 for the win."
    )

    learners: int = setting(1, whole(1, 4), "Separate networks that learn at the same tables.")
    pool_share: float = setting(0.0, _SHARE, "Share of seats that the opponent pool fills.")
    pool_size: int = setting(8, whole(0, 64), "Past versions of the learners that the pool keeps.")
    pool_every: int = setting(50, whole(1), "Rollouts between additions to the pool.")
    opponents: tuple[str, ...] = setting(
        (), several(text), "Agents that are always in the pool: any names that `load` takes."
    )
    pool_weights: tuple[float, ...] = setting(
        (), several(real(0, 1e6)), "How often each of them is drawn. A past self has 1."
    )
    pool_priority: float = setting(
        0.0, real(0, 10), "Above 0, members that beat the learners are drawn more often."
    )
    pool_temperature: float = setting(
        1.0, real(0, 1e6), "Of the pool's networks: 1 draws as learners do, 0 takes the likeliest."
    )

    network: str = setting(
        "",
        text,
        "scorer-1, -2, -3, board or module:Class. By default that of init, or else scorer-2.",
    )
    network_args: dict[str, Any] = setting({}, plain_arguments, "Keyword arguments of its class.")
    init: str = setting("", text, "A champion, checkpoint or run whose weights to start from.")
    width: int | None = setting(
        None,
        _width,
        f"A scorer's units per seat; a multiple of {WIDTH_STEPS['width']}. "
        "By default that of init, or else 128.",
    )
    head_width: int | None = setting(
        None,
        _width,
        f"A scorer's units per action; a multiple of {WIDTH_STEPS['head_width']}. The same.",
    )

    algorithm: str = setting("ppo", text, f"{', '.join(ALGORITHMS)} or module:Class.")
    algorithm_args: dict[str, Any] = setting({}, plain_arguments, "Keyword arguments of its class.")
    teacher: str = setting("", text, "An agent to learn from: any name that `load` takes.")
    teacher_weight: float = setting(
        10.0, real(1e-6, 1e6), "Weight of the teacher's loss against the others, at the start."
    )
    teacher_fade: float = setting(
        1.0, real(1e-6, 1e6), "With ppo, the share of the run in which that falls to 0."
    )
    teacher_temperature: float = setting(
        2.5, real(1e-3, 1e3), "Above 1, it softens the teacher's probabilities."
    )

    games: int | None = setting(None, whole(1, 2**20), "Games played side by side.")
    rollout_steps: int | None = setting(None, whole(8, 2**16), "Steps of every game in a rollout.")
    overlap: bool = setting(
        False, flag, "Play the next rollout while learning, if other processors play it."
    )
    keep_share: float | None = setting(None, real(0.01, 1), "Share of decisions to learn from.")
    minibatch: int | None = setting(None, whole(2), "Decisions played per gradient step.")
    memory_steps: int = setting(
        64, whole(1, 1024), "Decisions of a seat that a memory's gradient flows through."
    )
    epochs: int = setting(1, whole(1, 100), "Passes over each rollout.")
    optimizer: str = setting("muon", one_of(OPTIMIZERS), f"One of {', '.join(OPTIMIZERS)}.")
    learning_rate: float | None = setting(None, real(0, 1e30), "At the start.")
    learning_rate_schedule: str = setting(
        "linear", one_of(SCHEDULES), "linear or cosine, which fall to a fiftieth, or constant."
    )
    weight_decay: float = setting(0.01, _WEIGHT, "Decay of the weight matrices.")
    max_grad_norm: float = setting(1.0, real(1e-12, 1e30), "Longer gradients are cut to this.")
    entropy: float | None = setting(None, _WEIGHT, "Weight of the entropy bonus at the start.")
    final_entropy: float = setting(0.005, _WEIGHT, "And at the end.")
    gamma: float = setting(1.0, _SHARE, "The discount from one decision of a seat to its next.")
    gae_lambda: float = setting(0.7, _SHARE, "λ of the advantages.")
    value_lambda: float = setting(0.9, _SHARE, "λ of the value targets.")
    value_weight: float = setting(1.0, real(0, 100), "Weight of the value loss.")
    clip_range: float = setting(0.2, real(1e-6, 10), "PPO's clipping of the probability ratio.")
    target_kl: float = setting(
        0.0, real(0, 1e6), "Stop an update once it has this KL; 0 never does."
    )
    subtract_luck: bool = setting(
        True, flag, "Take the luck of dice and deck out of the returns, if there are win chances."
    )
    averaging: float = setting(
        0.03, _SHARE, "Checkpoints average the weights over this share of the run so far."
    )

    evaluations: int = setting(
        10, whole(0, 10**6), "Evaluations spread over the run; the top one is `best`."
    )
    evaluation_games: int = setting(1000, whole(1, 10**7), "Games of a full evaluation.")
    evaluation_opponent: str = setting("greedy", text, "The agent that evaluations are against.")
    save_seconds: float = setting(30.0, real(0, 60), "Time between saves.")

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "players", sizes_that_fit(self))
        check_rules(self)
        if self.ray_address and not self.workers:
            raise KatanError("ray_address needs workers: say how many")
        if self.opponents and not self.pool_share:
            raise KatanError("opponents play only if pool_share is above 0")
        if len(self.pool_weights) not in (0, len(self.opponents)):
            raise KatanError(
                f"pool_weights needs a number for each of the {len(self.opponents)} opponents, "
                f"not {len(self.pool_weights)}"
            )
        if self.pool_weights and not any(self.pool_weights):
            raise KatanError("pool_weights needs a number above 0")
        if self.games and self.workers > self.games:
            raise KatanError(
                f"{self.workers} workers need at least as many games, not {self.games}"
            )

    def to_toml(self) -> str:
        """A file for `--config`."""
        from .config_file import as_toml

        return as_toml(self, left_open(self))


SETTINGS = {each.name: each for each in fields(TrainConfig)}
FOUND = (
    *("network", "network_args", "width", "head_width", "games", "rollout_steps", "minibatch"),
    *("keep_share", "learning_rate", "entropy"),
)
"""The settings that a run fills in, unless they are given."""


def is_left_open(name: str, value: Any) -> bool:
    return isinstance(value, Default) or (name in FOUND and value in (None, "", {}))


def left_open(config: TrainConfig) -> list[str]:
    """The settings that nobody gave, where the value alone would not show that."""
    return [name for name in SETTINGS if is_left_open(name, getattr(config, name))]


def with_one_length(changes: Mapping[str, Any]) -> dict[str, Any]:
    """New minutes replace any earlier steps, which would otherwise overrule them."""
    return {"steps": 0, **changes} if "minutes" in changes else dict(changes)


def with_pinned_names(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the settings that name agents, with `champion-2` for `champion` and so on."""
    names = {key: settings.get(key) for key in ("init", "teacher", "evaluation_opponent")}
    found: dict[str, Any] = {key: pinned(name) for key, name in names.items() if name}
    if opponents := settings.get("opponents"):
        found["opponents"] = tuple(map(pinned, opponents))
    return found
