"""The training configuration: each field is a flag, a TOML key and a row of docs/training.md."""

import json
import re
import tomllib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from katan_env.errors import KatanError
from katan_env.options import MOST_OFFERS, MOST_POINTS, PRESETS
from katan_env.support import checks
from katan_env.support.files import read_text_file
from katan_env.text.mappings import read_list, read_mapping
from katan_env.text.vocabulary import as_key, tidy

from ..networks.scorer.layers import BLOCK
from ..networks.scorer.weights import MAX_WIDTH

_HUGE = 2**62


def _setting(default: Any, meaning: str, low: float = 0, high: float = _HUGE, **more: Any) -> Any:
    return field(default=default, metadata={"meaning": meaning, "low": low, "high": high, **more})


@dataclass(frozen=True, kw_only=True)
class TrainConfig:
    """How to train. Each table draws one value from `players`, `rules` and `offers_per_turn`."""

    minutes: float = _setting(10.0, "How long to train, without start-up.", 1e-6)
    steps: int = _setting(0, "Train for this many decisions instead, which repeats exactly.")
    seed: int = _setting(0, "Seeds the weights and the games.")
    threads: int = _setting(
        0, "Threads for playing and learning; 0 is one a core, up to 8.", 0, 256
    )
    device: str = _setting("cpu", "Where the learner runs: cpu or cuda.")
    workers: int = _setting(0, "Ray actors that play the games; 0 plays in this process.", 0, 4096)
    ray_address: str = _setting("", "A Ray cluster to join; without one, Ray starts locally.")

    players: tuple[int, ...] = _setting((4, 4, 4, 4, 4, 4, 4, 4, 3, 2), "Table sizes.", 2, 4)
    rules: tuple[str, ...] = _setting(("katan", "official"), "Presets.", choices=tuple(PRESETS))
    offers_per_turn: tuple[int, ...] = _setting((0, 0, 0, 1, 3), "Offer limits.", 0, MOST_OFFERS)
    points_to_win: int = _setting(10, "Points that win a game.", 3, MOST_POINTS)
    learners: int = _setting(1, "Separate networks that learn at the same tables.", 1, 4)
    pool_share: float = _setting(0.0, "Share of seats that the opponent pool fills.", 0, 1)
    pool_size: int = _setting(8, "Past versions of the learners that the pool keeps.", 0, 64)
    pool_every: int = _setting(50, "Rollouts between additions to the pool.", 1)
    opponents: tuple[str, ...] = _setting((), "Bots and checkpoints that are always in the pool.")

    width: int = _setting(128, f"Units per seat; a multiple of {2 * BLOCK}.", 2 * BLOCK, MAX_WIDTH)
    head_width: int = _setting(128, f"Units per action; a multiple of {BLOCK}.", BLOCK, MAX_WIDTH)
    games: int = _setting(256, "Games played side by side.", 1, 2**20)
    rollout_steps: int = _setting(128, "Steps of every game in a rollout.", 8, 2**16)
    minibatch: int = _setting(4096, "Decisions per gradient step.", 2)
    epochs: int = _setting(1, "Passes over each rollout.", 1, 100)
    learning_rate: float = _setting(5e-3, "At the start; it falls linearly to a fiftieth.", 0, 1e30)
    weight_decay: float = _setting(0.01, "Decoupled decay of the weight matrices.", 0, 10)
    entropy: float = _setting(0.04, "Weight of the entropy bonus at the start.", 0, 10)
    final_entropy: float = _setting(0.005, "And at the end.", 0, 10)
    gae_lambda: float = _setting(0.7, "λ of the advantages.", 0, 1)
    value_lambda: float = _setting(0.9, "λ of the value targets.", 0, 1)
    value_weight: float = _setting(1.0, "Weight of the value loss.", 0, 100)
    clip_range: float = _setting(0.2, "PPO's clipping of the probability ratio.", 1e-6, 10)
    point_reward: float = _setting(0.03, "Reward per final point, on top of 1 for the win.", 0, 10)
    averaging: float = _setting(
        0.03, "Checkpoints average the weights over this share of the run so far.", 0, 1
    )

    evaluations: int = _setting(10, "Ratings spread over the run; the top one is `best`.", 0, 10**6)
    evaluation_games: int = _setting(1000, "Games of each rating.", 1, 10**7)
    evaluation_opponent: str = _setting("greedy", "The bot or checkpoint that ratings are against.")
    save_seconds: float = _setting(30.0, "Time between saves.", 0, 60)

    def __post_init__(self) -> None:
        for setting in fields(self):
            value = _checked(
                setting.name, getattr(self, setting.name), setting.default, setting.metadata
            )
            object.__setattr__(self, setting.name, value)
        for name, unit in (("width", 2 * BLOCK), ("head_width", BLOCK)):
            if getattr(self, name) % unit:
                raise KatanError(f"{name} must be a multiple of {unit}, not {getattr(self, name)}")
        if not re.fullmatch(r"cpu|cuda(:\d+)?", self.device):
            raise KatanError(f"device must be cpu or cuda, not {checks.brief(self.device)}")
        if self.ray_address and not self.workers:
            raise KatanError("ray_address needs workers: say how many")
        if self.opponents and not self.pool_share:
            raise KatanError("opponents play only if pool_share is above 0")
        if self.workers > self.games:
            raise KatanError(
                f"{self.workers} workers need at least as many games, not {self.games}"
            )

    def to_toml(self) -> str:
        pairs = asdict(self).items()
        return "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in pairs)


SETTINGS = tuple(setting.name for setting in fields(TrainConfig))


def _checked(name: str, value: Any, default: Any, rules: Mapping[str, Any]) -> Any:
    if isinstance(default, tuple):
        given = value if isinstance(value, list | tuple) else [value]
        example = default[0] if default else ""
        items = read_list(name, given, min(len(default), 1), 100)
        return tuple(_checked(name, item, example, rules) for item in items)
    if isinstance(default, int):
        return checks.integer(name, value, rules["low"], rules["high"])
    if isinstance(default, float):
        return checks.number(name, value, rules["low"], rules["high"])
    if not isinstance(value, str):
        raise KatanError(f"{name} must be text, not {checks.brief(value)}")
    if "choices" in rules:
        return checks.one_of(name, tidy(value), rules["choices"])
    return tidy(value) if name == "device" else value.strip()


def with_one_length(changes: dict[str, Any]) -> dict[str, Any]:
    """New minutes replace any earlier steps, which would otherwise overrule them."""
    return {"steps": 0, **changes} if "minutes" in changes else changes


def read_settings(path: Path) -> dict[str, Any]:
    """The settings that a TOML file gives, checked. Keys may be in any case, with - or _."""
    try:
        text = read_text_file(path)
        given = tomllib.loads(text)
        for key, value in given.items():
            _check_line(text, key, value)
        return read_mapping("the configuration", given, SETTINGS)
    except (RecursionError, ValueError) as error:
        raise KatanError(f"{path}: {error}") from None


def _check_line(text: str, key: str, value: Any) -> None:
    try:
        setting = fields(TrainConfig)[
            SETTINGS.index(checks.one_of("setting", as_key(key), SETTINGS))
        ]
        _checked(setting.name, value, setting.default, setting.metadata)
    except KatanError as error:
        match = re.search(rf"^[ \t\"'\[]*{re.escape(key)}[ \t\"']*[=\]]", text, re.MULTILINE)
        line = f"line {text.count(chr(10), 0, match.start()) + 1}: " if match else ""
        raise KatanError(f"{line}{error}") from None
