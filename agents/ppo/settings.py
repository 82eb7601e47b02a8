"""The settings of the algorithm. runs/config.py adds those of a run."""

# ruff: noqa: RUF009 (`setting` makes a field)

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from os import PathLike, fspath
from typing import Annotated, Any, Literal

from katan_env.errors import KatanError
from katan_env.options import MOST_OFFERS, MOST_POINTS, PRESETS, SWITCHES
from katan_env.support import checks
from katan_env.text.vocabulary import tidy

from ..cluster import WAIT_SECONDS
from ..networks.architecture import plain_arguments
from ..networks.scorer.layers import BLOCK
from ..networks.scorer.weights import MAX_WIDTH
from .boards import read_board
from .checked_settings import NOT_EMPTY, CheckedSettings, Several, converted, setting, within

OPTIMIZERS = ("muon", "adam", "adamw", "rmsprop", "sgd")


def _one_of(what: str, known: Collection[str]) -> Any:
    return converted(lambda given: checks.one_of(what, tidy(given), known))


def _name_of(given: Any) -> Any:
    """A class, a function or a path as the text that names it."""
    if callable(given) and hasattr(given, "__qualname__"):
        if not given.__qualname__.isidentifier():
            raise KatanError(
                f"{given.__qualname__} must be defined by name at the top of a module, "
                "so that a run can record it"
            )
        return f"{given.__module__}:{given.__qualname__}"
    return fspath(given) if isinstance(given, PathLike) else given


def _device(given: Any) -> str:
    if not re.fullmatch(r"cpu|cuda(:[0-9]{1,4})?", device := tidy(given)):
        raise KatanError(f"device must be cpu or cuda, not {checks.brief(given)}")
    return device


def _offer_limit(given: Any) -> Any:
    return "unlimited" if given is None else tidy(given) if isinstance(given, str) else given


Name = Annotated[str, converted(_name_of)]
Share = Annotated[float, within(0, 1)]
Weight = Annotated[float, within(0, 10)]
OfferLimit = Annotated[
    Annotated[int, within(0, MOST_OFFERS)] | Literal["unlimited"], converted(_offer_limit)
]
_SWITCH = "Overrules this switch of the presets."


@dataclass(frozen=True, kw_only=True)
class PPOSettings(CheckedSettings):
    seed: Annotated[int, within(0)] = setting(0, "Seeds the weights and the games.")
    threads: Annotated[int, within(0, 256)] = setting(
        0, "Threads for playing and learning; 0 is one a core, up to 8."
    )
    device: Annotated[str, converted(_device)] = setting("cpu", "Where torch runs: cpu or cuda.")
    workers: Annotated[int, within(0, 4096)] = setting(
        0, "Ray actors that play the games; 0 plays in this process."
    )
    ray_address: str = setting("", "A Ray cluster to join; without one, Ray starts locally.")
    ray_wait: Annotated[float, within(0, 1e9)] = setting(
        WAIT_SECONDS, "Seconds to wait for a cluster to have the cores."
    )

    players: Annotated[Several[Annotated[int, within(2, 4)]], NOT_EMPTY] = setting(
        (4, 4, 4, 4, 4, 4, 4, 4, 3, 2), "Table sizes."
    )
    rules: Annotated[Several[Annotated[str, _one_of("rules", PRESETS)]], NOT_EMPTY] = setting(
        ("katan", "official"), "Presets."
    )
    offers_per_turn: Annotated[Several[OfferLimit], NOT_EMPTY] = setting(
        (0, 0, 0, 1, 3), "Offer limits: numbers, or unlimited."
    )
    points_to_win: Annotated[int, within(3, MOST_POINTS)] = setting(10, "Points that win a game.")
    hand_limit: Annotated[int, within(0, 95)] = setting(7, "Cards that are safe on a seven.")
    board: Annotated[dict[str, Any] | None, converted(read_board)] = setting(
        None, "A file with the one board to play on, in place of shuffled ones."
    )
    setup_by_roll: bool | None = setting(None, _SWITCH)
    both_settlements_pay: bool | None = setting(None, _SWITCH)
    progress_before_roll: bool | None = setting(None, _SWITCH)
    robber_on_desert: bool | None = setting(None, _SWITCH)
    win_out_of_turn: bool | None = setting(None, _SWITCH)
    reward: Name = setting("", "Your reward function, as module:function.")
    point_reward: Weight = setting(
        0.03, "Without one: the reward for a point, on top of 1 for the win."
    )

    learners: Annotated[int, within(1, 4)] = setting(
        1, "Separate networks that learn at the same tables."
    )
    pool_share: Share = setting(0.0, "Share of seats that the opponent pool fills.")
    pool_size: Annotated[int, within(0, 64)] = setting(
        8, "Past versions of the learners that the pool keeps."
    )
    pool_every: Annotated[int, within(1)] = setting(50, "Rollouts between additions to the pool.")
    opponents: Several[Name] = setting((), "Bots and checkpoints that are always in the pool.")

    network: Name = setting(
        "", "scorer-1, scorer-2, board or module:Class. By default that of init, or else scorer-2."
    )
    network_args: Annotated[dict[str, Any], converted(plain_arguments)] = setting(
        {}, "Keyword arguments of the network's class."
    )
    init: Name = setting("", "A champion, checkpoint or run whose weights to start from.")
    width: Annotated[int, within(2 * BLOCK, MAX_WIDTH, 2 * BLOCK)] = setting(
        128, f"A scorer's units per seat; a multiple of {2 * BLOCK}."
    )
    head_width: Annotated[int, within(BLOCK, MAX_WIDTH, BLOCK)] = setting(
        128, f"A scorer's units per action; a multiple of {BLOCK}."
    )

    games: Annotated[int, within(1, 2**20)] = setting(256, "Games played side by side.")
    rollout_steps: Annotated[int, within(8, 2**16)] = setting(
        128, "Steps of every game in a rollout."
    )
    overlap: bool = setting(False, "Play the next rollout while learning: for Ray or a GPU.")
    keep_share: Annotated[float, within(0.01, 1)] | None = setting(
        None, "Share of decisions to learn from. By default 0.25 for a scorer, and else 1."
    )
    minibatch: Annotated[int, within(2)] = setting(4096, "Decisions played per gradient step.")
    epochs: Annotated[int, within(1, 100)] = setting(1, "Passes over each rollout.")
    optimizer: Annotated[str, _one_of("optimizer", OPTIMIZERS)] = setting(
        "muon", f"One of {', '.join(OPTIMIZERS)}."
    )
    learning_rate: Annotated[float, within(0, 1e30)] = setting(
        5e-3, "At the start; it falls linearly to a fiftieth."
    )
    weight_decay: Weight = setting(0.01, "Decay of the weight matrices.")
    entropy: Weight = setting(0.04, "Weight of the entropy bonus at the start.")
    final_entropy: Weight = setting(0.005, "And at the end.")
    gae_lambda: Share = setting(0.7, "λ of the advantages.")
    value_lambda: Share = setting(0.9, "λ of the value targets.")
    value_weight: Annotated[float, within(0, 100)] = setting(1.0, "Weight of the value loss.")
    clip_range: Annotated[float, within(1e-6, 10)] = setting(
        0.2, "PPO's clipping of the probability ratio."
    )
    subtract_luck: bool = setting(True, "Take the luck of dice and deck out of a scorer's returns.")
    averaging: Share = setting(
        0.03, "Checkpoints average the weights over this share of the run so far."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.ray_address and not self.workers:
            raise KatanError("ray_address needs workers: say how many")
        if self.opponents and not self.pool_share:
            raise KatanError("opponents play only if pool_share is above 0")
        if self.workers > self.games:
            raise KatanError(
                f"{self.workers} workers need at least as many games, not {self.games}"
            )


def game_options(settings: PPOSettings, pick: Callable[[tuple[Any, ...]], Any]) -> dict[str, Any]:
    """The keywords of a `Game`, with `pick` to choose among the values of a setting."""
    drawn = {
        name: pick(getattr(settings, name)) for name in ("players", "rules", "offers_per_turn")
    }
    fixed = {
        name: getattr(settings, name)
        for name in ("points_to_win", "hand_limit", "board", *SWITCHES)
    }
    limit = drawn["offers_per_turn"]
    given = {name: value for name, value in fixed.items() if value is not None}
    return given | drawn | {"offers_per_turn": None if limit == "unlimited" else limit}
