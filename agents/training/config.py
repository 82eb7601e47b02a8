"""The settings of a run. Each is a keyword, a flag and a TOML key, documented by its docstring."""

# ruff: noqa: RUF009 (a `Default` is a tuple, and cannot change)

import ast
import inspect
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, fields
from itertools import pairwise
from os import PathLike, fspath
from pathlib import Path
from typing import Annotated, Any, Self, TypeAlias, get_args

import numpy as np

from katan_env import Game, Record
from katan_env.internal.games import PRESETS, SWITCHES, TABLES, checked_option, option_from_text
from katan_env.internal.text import BOARD_NAMES, SHUFFLED, as_key, parse_json, read_mapping, tidy
from katan_env.support import KatanError, WrongType, checks, read_text_file, refused_as

from ..evaluation.starts import board_of
from ..networks.architecture import plain_arguments
from ..networks.scorer.weights import check_width
from ..parallel.cluster import WAIT_SECONDS
from ..registry import pinned
from .curriculum import DRAWN, UNLIMITED, Default, check_games, checked_table, sizes_that_fit

OPTIMIZERS = ("muon", "adam", "adamw", "rmsprop", "sgd")
SCHEDULES = ("linear", "cosine", "constant")
_USUAL_SIZES = (4, 4, 4, 4, 4, 4, 4, 4, 3, 2)
_MOST_VALUES = 100

# For an annotation: from a setting's name and what was given, it tidies the value, or refuses it.
Check: TypeAlias = Callable[[str, Any], Any]


def whole(low: int, high: int = 2**62) -> Check:
    return lambda name, given: checks.integer(name, as_whole(given), low, high)


def as_whole(given: Any) -> Any:
    """TOML and Python read 1e6 as a float."""
    is_whole = isinstance(given, float) and given.is_integer() and abs(given) <= 2**53
    return int(given) if is_whole else given


def real(low: float, high: float = 2**62) -> Check:
    return lambda name, given: checks.number(name, given, low, high)


def one_of(known: Collection[str]) -> Check:
    return lambda name, given: checks.one_of(name, tidy(text(name, given)), known)


def several(check: Check, least: int = 0) -> Check:
    def check_each(name: str, given: Any) -> tuple[Any, ...]:
        is_many = isinstance(given, list | tuple | range) or getattr(given, "ndim", 0) == 1
        values = given if is_many else (given,)
        if not least <= len(values) <= _MOST_VALUES:
            raise KatanError(f"{name} must have from {least} to {_MOST_VALUES} values")
        kind = Default if isinstance(given, Default) else tuple
        return kind(check(name, each) for each in values)

    return check_each


def text(name: str, given: Any) -> str:
    """A class, a function or a path becomes the text that names it."""
    if callable(given) and hasattr(given, "__qualname__"):
        if not given.__qualname__.isidentifier():
            raise KatanError(
                f"{given.__qualname__} must be defined by name at the top of a module, "
                "so that a run can record it"
            )
        return f"{given.__module__}:{given.__qualname__}"
    if not isinstance(given := fspath(given) if isinstance(given, PathLike) else given, str):
        raise WrongType(f"{name} must be text, not {checks.brief(given)}")
    return given.strip()


def read_board(given: Any) -> dict[str, Any] | str:
    """From a name, a mapping, a JSON file with a board or a position, or a record."""
    if given is None:
        return SHUFFLED
    if not isinstance(given, str | PathLike):
        return _spelt_out(given)
    if isinstance(given, str) and given.strip().lower() in BOARD_NAMES:
        return given.strip().lower()
    if Path(given).suffix.lower() == ".katan":
        return _spelt_out(Record.load(given).position)
    with refused_as(KatanError, f"{given}: "):
        return _spelt_out(parse_json(read_text_file(given)))


def _spelt_out(board: Any) -> dict[str, Any]:
    if isinstance(board, Mapping) and "players" in map(as_key, board):
        return board_of(Game.from_position(board, seed=0))
    return board_of(Game(2, seed=0, board=board))


def _seed(name: str, given: Any) -> int:
    return checks.integer(name, as_whole(checks.seed_from_text(given)), 0)


def _option(name: str, given: Any) -> int | str:
    if name in TABLES:
        return checked_table(name, given)
    is_text = isinstance(given, str)
    number = option_from_text(name, given) if is_text else checked_option(name, as_whole(given))
    return UNLIMITED if number is None else number


def _variants(name: str, given: Any) -> tuple[dict[str, Any], ...]:
    variants = []
    for number, table in enumerate(several(lambda _, each: each)(name, given), 1):
        with refused_as(KatanError, f"variant {number}: "):
            table = read_mapping("a variant", table, ("share", *DRAWN, *SWITCHES))
            if "share" not in table:
                raise KatanError("it needs a share of the games, such as share = 0.2")
            share = checks.number("share", table.pop("share"), 0, 1)
            variants.append({"share": share} | {k: _CHECKS[k](k, v) for k, v in table.items()})
    return tuple(variants)


Text: TypeAlias = Annotated[str, text]
Flag: TypeAlias = Annotated[bool, checks.flag]
Switch: TypeAlias = Annotated[bool | None, checks.flag]
Share: TypeAlias = Annotated[float, real(0, 1)]
Weight: TypeAlias = Annotated[float, real(0, 10)]
Width: TypeAlias = Annotated[int | None, lambda name, given: check_width(name, as_whole(given))]
Arguments: TypeAlias = Annotated[dict[str, Any], plain_arguments]
Values: TypeAlias = Annotated[Any, several(_option, least=1)]


@dataclass(frozen=True, kw_only=True)
class TrainConfig:
    """The settings of a run. A wrong one raises `KatanError`.

    An option of the game takes one value or several. Each parallel game samples one of each, and
    keeps them: its board first, and then a table size that fits. A default of None depends on the
    network, the device or `init`. In place of `module:name`, give the class or function itself.
    """

    # Most runs need only these
    minutes: Annotated[float, real(1e-6)] = 10.0
    """Wall-clock time to train for, without start-up."""
    steps: Annotated[int, whole(0)] = 0
    """Train for this many decisions instead. The run then repeats exactly."""
    seed: Annotated[int, _seed] = 0
    """Seeds the weights and the games."""
    network: Text = ""
    """scorer-1, scorer-2, scorer-3, board or module:Class. By default `init`'s, or scorer-2."""
    algorithm: Text = "ppo"
    """ppo, soft-ppo, mmd, distill or module:Class."""
    init: Text = ""
    """A champion, checkpoint or run to start from. New tensors start fresh; a scorer can grow."""
    players: Values = Default(_USUAL_SIZES)
    """Table sizes to sample from. The default leaves out any that no board fits."""
    offers_per_turn: Values = Default((0, 0, 0, 1, 3))
    """Limits on trade offers to sample from, or unlimited. 0 turns player trade off."""
    learning_rate: Annotated[float | None, real(0, 1e30)] = None
    """Initial learning rate. By default 0.005, or 0.0005 with `init`."""
    entropy: Annotated[float | None, real(0, 10)] = None
    """Initial entropy coefficient. By default 0.04, or `final_entropy` with `init`."""
    threads: Annotated[int, whole(0, 256)] = 0
    """CPU cores to use, with a process on each. 0 uses all, up to 8."""
    device: Text = "cpu"
    """The torch device, such as cpu or cuda."""

    # Rules of the games
    rules: Annotated[Any, several(one_of(PRESETS), 1)] = Default(("katan", "official"))
    """Rule presets to sample from."""
    board: Annotated[Any, several(lambda _, given: read_board(given), 1)] = Default([SHUFFLED])
    """shuffled, small, or a file with a board, a position or a record."""
    points_to_win: Values = Default([10])
    """Points that win a game."""
    hand_limit: Values = Default([7])
    """Cards that are safe on a seven."""
    dice_deck: Values = Default([0])
    """Draw rolls from a deck of the 36 outcomes, reshuffled after this many. 0 is off."""
    friendly_robber: Values = Default([0])
    """The robber spares rivals with at most this many public points. 0 is off."""
    partners: Values = Default([False])
    """Four players in two teams. Evaluations then count the team's wins."""
    no_robber: Values = Default([False])
    """A seven does nothing, and a knight only counts for the largest army."""
    no_longest_road: Values = Default([False])
    """Nobody gets the longest road."""
    no_largest_army: Values = Default([False])
    """Nobody gets the largest army."""
    costs: Values = Default(["box"])
    """Other prices, such as "city: 2 grain + 1-3 ore". Each game samples from a range."""
    card_deck: Values = Default(["box"])
    """Other counts of development cards, such as "5-20 knight, 0 monopoly"."""
    setup_by_roll: Switch = None
    """Overrides the preset: place in order of the opening roll."""
    both_settlements_pay: Switch = None
    """Overrides the preset: both starting settlements pay cards."""
    progress_before_roll: Switch = None
    """Overrides the preset: progress cards may be played before the roll."""
    robber_on_desert: Switch = None
    """Overrides the preset: the robber may move to the desert."""
    win_out_of_turn: Switch = None
    """Overrides the preset: a player can win in another's turn."""
    variants: Annotated[Any, _variants] = ()
    """Tables of game settings, each of which overrides the run's in its `share` of the games."""
    held_out: Annotated[float, real(0, 0.9)] = 0.0
    """Share of the rule sets in the ranges to keep for testing, the same for every seed."""
    positions: Text = ""
    """A folder of positions from which games start."""

    # Reward and returns
    reward: Text = ""
    """Your reward function, as module:function. It replaces the win and `point_reward`."""
    point_reward: Weight = 0.03
    """Shaping: the reward for each point, on top of 1 for the win."""
    gamma: Share = 1.0
    """Discount factor, from one decision of a seat to its next."""
    gae_lambda: Share = 0.7
    """GAE's λ, for the advantages."""
    value_lambda: Share = 0.9
    """TD(λ)'s λ, for the value targets."""
    subtract_luck: Flag = True
    """Subtract the luck of dice and deck as a control variate, if there are win chances."""

    # Network
    network_args: Arguments = field(default_factory=dict)
    """Keyword arguments of the network's class."""
    width: Width = None
    """A scorer's hidden units per seat, a multiple of 64. By default `init`'s, or 128."""
    head_width: Width = None
    """A scorer's hidden units per action, a multiple of 32. By default `init`'s, or 128."""
    memory_steps: Annotated[int, whole(1, 1024)] = 64
    """Length of truncated backpropagation through time, in decisions of one seat."""

    # Loss
    algorithm_args: Arguments = field(default_factory=dict)
    """Keyword arguments of the algorithm's class."""
    clip_range: Annotated[float, real(1e-6, 10)] = 0.2
    """PPO's clipping of the probability ratio."""
    value_weight: Annotated[float, real(0, 100)] = 1.0
    """Coefficient of the value loss."""
    final_entropy: Weight = 0.005
    """Entropy coefficient at the end of the run, reached linearly."""
    target_kl: Annotated[float, real(0, 1e6)] = 0.0
    """Stop an update early at this approximate KL. 0 never does."""
    teacher: Text = ""
    """An agent to distil from: any name that `load` takes."""
    teacher_weight: Annotated[float, real(1e-6, 1e6)] = 10.0
    """Initial coefficient of the distillation loss."""
    teacher_fade: Annotated[float, real(1e-6, 1e6)] = 1.0
    """With ppo, the share of the run over which that coefficient falls to 0."""
    teacher_temperature: Annotated[float, real(1e-3, 1e3)] = 2.5
    """Softmax temperature for the teacher's policy."""

    # Rollouts and optimisation
    games: Annotated[int | None, whole(1, 2**20)] = None
    """Parallel environments, over all processes. By default 256 for a scorer."""
    rollout_steps: Annotated[int | None, whole(8, 2**16)] = None
    """Steps of each environment in a rollout. By default 128 for a scorer."""
    minibatch: Annotated[int | None, whole(2)] = None
    """Decisions played per gradient step. By default 4096 on a CPU, or 512 with a teacher."""
    keep_share: Annotated[float | None, real(0.01, 1)] = None
    """Share of decisions to learn from, sampled by advantage and importance-weighted.
    By default 0.25 for a scorer and 0.33 for board, with ppo and no teacher; otherwise 1."""
    epochs: Annotated[int, whole(1, 100)] = 1
    """Passes over each rollout."""
    optimizer: Annotated[str, one_of(OPTIMIZERS)] = "muon"
    """muon (with Adam for all but the weight matrices), adam, adamw, rmsprop or sgd."""
    learning_rate_schedule: Annotated[str, one_of(SCHEDULES)] = "linear"
    """linear or cosine, which decay to a fiftieth, or constant."""
    weight_decay: Weight = 0.01
    """Weight decay, of the weight matrices only."""
    max_grad_norm: Annotated[float, real(1e-12, 1e30)] = 1.0
    """Gradients are clipped to this norm."""
    averaging: Share = 0.03
    """Checkpoints hold a moving average of the weights, over this share of the run so far."""

    # Opponents
    learners: Annotated[int, whole(1, 4)] = 1
    """Independent networks that learn at the same tables."""
    pool_share: Share = 0.0
    """Share of the seats that the opponent pool fills. 0 is pure self-play."""
    pool_size: Annotated[int, whole(0, 64)] = 8
    """Past snapshots of the learners that the pool keeps."""
    pool_every: Annotated[int, whole(1)] = 50
    """Rollouts between snapshots."""
    opponents: Annotated[Any, several(text)] = ()
    """Fixed members of the pool: any names that `load` takes."""
    pool_weights: Annotated[Any, several(real(0, 1e6))] = ()
    """Sampling weight of each of the `opponents`. A snapshot has 1."""
    pool_priority: Weight = 0.0
    """Multiplies each weight by (1 - the recent win rate against that member) to this power."""
    pool_temperature: Annotated[float, real(0, 1e6)] = 1.0
    """Sampling temperature of the pool's networks. 0 takes the likeliest action."""

    # Evaluation and saving
    evaluations: Annotated[int, whole(0, 10**6)] = 10
    """Evaluations spread over the run. The top one's checkpoint is `best`."""
    evaluation_games: Annotated[int, whole(1, 10**7)] = 1000
    """Games in a full evaluation. One within 4,000 decisions a game of the last has only 96."""
    evaluation_opponent: Text = "greedy"
    """The agent that evaluations are against."""
    save_seconds: Annotated[float, real(0, 60)] = 30.0
    """Time between saves."""

    # Hardware
    bfloat16: Switch = None
    """Mixed precision. By default on where it is native, if the network has `mixed_precision`."""
    compile: Flag = False
    """Use torch.compile, which needs a C++ compiler."""
    workers: Annotated[int, whole(0, 4096)] = 0
    """Ray actors that collect the rollouts. 0 collects them here."""
    overlap: Flag = False
    """Collect the next rollout during an update, importance-weighted: on Ray, or beside a GPU."""
    ray_address: Text = ""
    """A Ray cluster to join. Without one, a private Ray starts on loopback."""
    ray_wait: Annotated[float, real(0, 1e9)] = WAIT_SECONDS
    """Seconds to wait for a cluster to have the cores."""

    def __new__(cls, *_: Any, **given: Any) -> Self:
        for name in given.keys() - cls.__dataclass_fields__.keys():
            raise WrongType(checks.unknown("setting", name, SETTINGS))
        return super().__new__(cls)

    def __hash__(self) -> int:
        return hash((self.seed, self.steps, self.minutes))  # others may hold a dict

    def __post_init__(self) -> None:
        for name in SETTINGS:
            object.__setattr__(self, name, checked(name, getattr(self, name)))
        if isinstance(self.players, Default):
            object.__setattr__(self, "players", Default(sizes_that_fit(_USUAL_SIZES, self)))
        check_games(self)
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
        if (games := self.games) and self.workers > games:
            raise KatanError(f"{self.workers} workers need at least as many games, not {games}")

    def to_toml(self) -> str:
        """The text of a file for `--config`."""
        from .config_file import as_toml

        return as_toml(self, left_open(self))


SETTINGS = {each.name: each for each in fields(TrainConfig)}
_CHECKS = {name: get_args(each.type)[1] for name, each in SETTINGS.items()}
_FOUND = (  # by a run, unless they are given
    *("network", "network_args", "width", "head_width", "games", "rollout_steps", "minibatch"),
    *("keep_share", "learning_rate", "entropy"),
)


def checked(name: str, value: Any) -> Any:
    """A setting whose default is None may always be None."""
    if value is None and SETTINGS[name].default is None:
        return None
    return _CHECKS[name](name, value[()] if isinstance(value, np.ndarray) else value)


def documentation() -> Iterator[tuple[str, str, str | None]]:
    """Each setting's name, its docstring, and the heading of any group that it opens."""
    source = inspect.getsource(TrainConfig)  # Python keeps no docstring of an attribute
    headings = {name: title for title, name in re.findall(r"# (.+)\n +(\w+):", source)}
    for pair in pairwise(ast.iter_child_nodes(ast.parse(source).body[0])):
        match pair:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(meaning))):
                yield name, " ".join(meaning.split()), headings.get(name)


def is_left_open(name: str, value: Any) -> bool:
    return isinstance(value, Default) or (name in _FOUND and value in (None, "", {}))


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
