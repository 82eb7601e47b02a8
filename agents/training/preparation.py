"""All that a run needs, found and checked before its folder is touched."""

import json
import sys
import warnings
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch

from katan_env.internal.games import RewardFunction
from katan_env.support import KatanError, checks

from ..algorithms import MMD, PPO, Algorithm, Distill, SoftPPO
from ..evaluation.starts import Positions, read_positions, table_size
from ..networks.agent import Computing
from ..networks.architecture import ATTRIBUTES, SCORERS, Architecture, Tensors, Trained, under
from ..networks.checkpoint import Checkpoint, as_trained, read_checkpoint
from ..networks.contract import check_repeatable
from ..networks.devices import find_device, has_bfloat16
from ..networks.modules import build, completed, has_compiled_twin, module_of, tensors_of, widened
from ..networks.network import has_hook
from ..networks.policy import Policy
from ..networks.scorer.module import Scorer
from ..networks.scorer.policy import ScorerPolicy
from ..networks.scorer.weights import WIDTH_STEPS, Shape, Worth, grow, shape_of, with_house_input
from ..networks.torch_agent import TorchPolicy
from ..registry import path_of, unambiguous
from ..user_code import IMPORT_PATH, find_imported
from .config import TrainConfig, left_open, with_pinned_names
from .curriculum import Options, check_positions, draw_tables
from .memory import check_memory, cores_for
from .pool import Rivals

_ALGORITHMS = {"ppo": PPO, "soft-ppo": SoftPPO, "mmd": MMD, "distill": Distill}
_POSITIONS = "positions"
_STEPS_WITH_MEMORY = 256


class Task(NamedTuple):
    """What every process of a run is told once."""

    config: Any  # a `TrainConfig` with every default filled in
    starts: Sequence[Trained]  # one for each learner
    algorithm: type[Algorithm]
    rivals: Rivals
    reward: RewardFunction | None
    positions: Positions
    plays_on_device: bool = False
    kept: Checkpoint = Checkpoint({}, {})  # what the run saves of its beginning
    metrics: Mapping[str, str] = {}  # of a gradient step, each with the method that it comes from
    vector_bytes: int = 0  # of what the processes add up for a step

    @property
    def table_sizes(self) -> list[int]:
        return list(map(table_size, self.positions.values()))

    def tables(self, shares: int, rollouts_done: int) -> list[list[Options]]:
        return draw_tables(self.config, self.table_sizes, shares, rollouts_done)


def prepare(config: TrainConfig, saved: Checkpoint | None, sibling: Checkpoint | None) -> Task:
    """`sibling` is another seed of its study. A new run then takes what that one has read."""
    origin, info = saved or sibling, {"defaults": left_open(config), "init_sha256": None}
    info = {key: origin.info.get(key) for key in info} if origin else info
    device, algorithm = find_device(config.device), _algorithm(config.algorithm)
    config = replace(config, device="cpu") if device.type == "cpu" else config
    config, starts = (config, _stored(config, saved)) if saved else _new(config, info)
    policy = make_policy(config, starts[0], 0, config.device)
    check_memory(config := with_defaults(config, policy, algorithm))
    for share in (it["share"] for it in config.variants if 0 < it["share"] * config.games < 1):
        warnings.warn(f"a variant's share of {share} may get none of the games", stacklevel=2)
    positions = _positions(config, origin)
    rivals, reward = Rivals(config, origin), find_imported(config.reward) if config.reward else None
    if config.reward and not callable(reward):
        raise KatanError(f"the reward {config.reward} is not a function")
    packed = np.frombuffer(zlib.compress(json.dumps(positions).encode()), np.uint8)
    kept = Checkpoint({_POSITIONS: packed} if positions else {}, info)
    return Task(config, starts, algorithm, rivals, reward, positions, policy.plays_on_device, kept)


def with_defaults(config: TrainConfig, policy: Policy, algorithm: type[Algorithm]) -> TrainConfig:
    """A scorer gets the same whether it plays in torch or not, so that the two can be compared."""
    network, cores = policy.network, config.workers or cores_for(config)
    if policy.plays_on_device and config.device != "cpu" and not config.workers:
        games, steps, minibatch = 4096, 64, 16384
    elif isinstance(network, Scorer):
        games, steps, minibatch = 256, 128, 4096
    else:
        # A call to torch has a fixed cost, so a core gets many games. A short run must end some.
        most = max(config.steps // 2048, 256) if config.steps else 2048
        games, steps, minibatch = min(512 * cores, 2048, most), 64, 4096
    if network.memory_size:  # its gradient ends with the rollout, which four seats share
        games, steps = games * steps // _STEPS_WITH_MEMORY, _STEPS_WITH_MEMORY
    usual: dict[str, Any] = {"games": games, "rollout_steps": steps, "minibatch": minibatch}
    usual |= {"keep_share": network.keep_share, "learning_rate": 5e-3, "entropy": 0.04}
    if config.init:  # large steps, or a push towards chance, would undo what trained weights know
        usual |= {"learning_rate": 5e-4, "entropy": config.final_entropy}
    if config.teacher:  # its targets have little noise, so many small steps pay
        usual |= {"keep_share": 1.0, "minibatch": minibatch // 8}
    for name, value in algorithm.defaults.items():
        usual[checks.one_of(f"setting in {algorithm.__name__}.defaults:", name, usual)] = value
    return replace(config, **{k: v for k, v in usual.items() if getattr(config, k) is None})


def _new(config: TrainConfig, info: dict[str, Any]) -> tuple[TrainConfig, list[Trained]]:
    initial = read_checkpoint(path_of(unambiguous(config.init))) if config.init else None
    if initial and info["init_sha256"] not in (None, initial.info["sha256"]):
        raise KatanError(f"{config.init} has changed since the study's other seeds began from it")
    info["init_sha256"] = initial and initial.info["sha256"]
    architecture = _architecture(config, initial)
    starts = list[Trained]()
    for learner in range(config.learners):
        seed = int(np.random.default_rng([config.seed, learner]).integers(2**63))
        starts.append(first_weights(architecture, seed, initial, config.init, tells=not learner))
    check_repeatable(module_of(starts[0]), architecture.name)
    settings = architecture.as_settings() | with_pinned_names(vars(config))
    return replace(config, **settings), starts


def _stored(config: TrainConfig, saved: Checkpoint) -> list[Trained]:
    average = under("learner/0/average/", saved.tensors)
    described = {**saved.info, "network": config.network, "network_args": config.network_args}
    architecture = (trained := as_trained(average, described, "the run")).architecture
    own = {name: it for name, it in saved.tensors.items() if name.startswith(("learner/", "past/"))}
    saved.tensors.update(widened(module_of(trained), own))
    models = (under(f"learner/{index}/model/", saved.tensors) for index in range(config.learners))
    return [Trained(architecture, each) for each in models]


def _algorithm(name: str) -> type[Algorithm]:
    """One of ours, or an `Algorithm` in a module that is imported already."""
    if name not in _ALGORITHMS and not IMPORT_PATH.fullmatch(name):
        unknown = checks.unknown("algorithm", name, _ALGORITHMS)
        raise KatanError(f"{unknown} (nor is it module:Class)")
    kind = _ALGORITHMS.get(name) or find_imported(name)
    if not (isinstance(kind, type) and issubclass(kind, Algorithm)):
        raise KatanError(f"{name} is not a subclass of katan_agents.algorithms.Algorithm")
    return kind


def _positions(config: TrainConfig, origin: Checkpoint | None) -> Positions:
    if not config.positions:
        return {}
    if origin and _POSITIONS in origin.tensors:
        return dict(json.loads(zlib.decompress(origin.tensors[_POSITIONS].tobytes())))
    check_positions(config, positions := read_positions(config.positions))
    return positions


def worth_of(config: Any) -> Worth:
    """A reward function's win is taken to be the environments', which pay 1 and -1."""
    if config.reward or config.gamma < 1:
        return Worth(bonus=1.0, loss=-1.0 if config.reward else 0.0)
    # The champions forecast their final points, as a share of those that win.
    return Worth(config.point_reward * max(config.points_to_win), point=config.point_reward)


def make_policy(config: Any, trained: Trained, seed: int, device: str) -> Policy:
    network, bfloat16 = module_of(trained), config.bfloat16
    if bfloat16 is None:
        bfloat16 = network.mixed_precision and has_bfloat16(torch.device(device))
    if isinstance(network, Scorer):
        network.worth = worth_of(config)
    if has_compiled_twin(network) and not has_hook(network, "critic"):
        return ScorerPolicy(trained, network, seed, Computing(device, bfloat16, config.compile))
    return TorchPolicy(network, seed, Computing(device, bfloat16, config.compile))


def _architecture(config: TrainConfig, initial: Checkpoint | None) -> Architecture:
    """What is not said about the network comes from the one to start from."""
    sizes = {name: size for name in WIDTH_STEPS if (size := getattr(config, name))}
    info, shape = (initial.info, _scorer_in(initial.tensors)) if initial else ({}, None)
    usual = shape or Shape(**info.get("usual_shape", {}))
    name = config.network or str(info.get("network", SCORERS[usual.features_version - 1]))
    if name in SCORERS:
        for key in config.network_args.keys() - WIDTH_STEPS.keys():
            raise KatanError(f"{name} takes width and head_width, not {key}")
        sizes |= config.network_args
        (wanted := usual._replace(features_version=SCORERS.index(name) + 1, **sizes)).check()
        return Architecture.of_scorer(wanted)
    if not issubclass(kind := Architecture.named(name, {}).kind, Scorer):
        # The config.toml of a run of version 2 lists a scorer's default sizes with any network.
        for key in sizes if sizes != {"width": 128, "head_width": 128} else ():
            raise KatanError(f"{key} is for a scorer; {name} takes its arguments from network_args")
        sizes = {}
    inherited = info.get("network_args") if name == info.get("network") else None
    return Architecture(name, {**(inherited or {}), **sizes, **config.network_args}, kind, usual)


def _scorer_in(tensors: Tensors) -> Shape | None:
    shape, tensors = shape_of(tensors), with_house_input(tensors)
    wanted = shape.tensors().items()
    return shape if all(n in tensors and tensors[n].shape == size for n, size in wanted) else None


def first_weights(
    architecture: Architecture, seed: int, initial: Checkpoint | None, source: str, tells: bool
) -> Trained:
    """If it `tells`, it names the tensors that the checkpoint lacks, and those without a place."""
    fresh = tensors_of(network := build(architecture, seed))
    if initial is None:
        return Trained(architecture, fresh)
    given, old, new = dict(initial.tensors), _scorer_in(initial.tensors), _scorer_in(fresh)
    if old and new and all(had <= has for had, has in zip(old, new, strict=True)):
        given = with_house_input(given)
        given |= grow({n: given[n] for n in old.tensors()}, {n: fresh[n] for n in new.tensors()})
    given = completed(network, given)
    described = initial.info.get("network"), initial.info.get("network_args")
    if ATTRIBUTES in given and described == architecture[:2]:
        fresh[ATTRIBUTES] = given[ATTRIBUTES]
    lacking, unused = sorted(fresh.keys() - given), sorted(given.keys() - fresh)
    clashes = [name for name in fresh if name in given and given[name].shape != fresh[name].shape]
    if clashes or (lacking and set(unused) - {ATTRIBUTES} and not (old and new)):
        name = (clashes or unused)[-1]
        raise KatanError(
            f"the weights of {source}, which is {initial.info.get('network')}, do not fit "
            f"{architecture.name} {dict(architecture.arguments)}: {name} is {given[name].shape} "
            f"in them, and {fresh[name].shape if clashes else 'absent'} in it"
        )
    if described[0] in SCORERS or (described == architecture[:2] and not lacking and not unused):
        as_trained(*initial, source)  # it must still be the network that was saved
    if tells and lacking:
        print(f"not in {source}, so fresh: {', '.join(lacking)}", file=sys.stderr)
    if tells and unused:
        print(f"in {source}, but not used: {', '.join(unused)}", file=sys.stderr)
    return Trained(architecture, {name: given.get(name, array) for name, array in fresh.items()})
