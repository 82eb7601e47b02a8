"""The network that a run begins with: fresh, or from another's weights."""

import sys
from collections.abc import Mapping
from typing import Any

from katan_env.errors import KatanError

from .architecture import ATTRIBUTES, SCORERS, Architecture, Tensors, Trained
from .checkpoint import Checkpoint, as_trained
from .modules import build, completed, tensors_of
from .scorer.module import Scorer
from .scorer.weights import WIDTH_STEPS, Shape, grow, shape_of, with_house_input


def choose_architecture(
    name: str, arguments: Mapping[str, Any], sizes: Mapping[str, int], initial: Checkpoint | None
) -> Architecture:
    """What is not said about the network comes from the one to start from."""
    info, shape = (initial.info, _scorer_in(initial.tensors)) if initial else ({}, None)
    usual = shape or Shape(**info.get("usual_shape", {}))
    name = name or str(info.get("network", SCORERS[usual.features_version - 1]))
    if name in SCORERS:
        for key in arguments.keys() - WIDTH_STEPS.keys():
            raise KatanError(f"{name} takes width and head_width, not {key}")
        wanted = usual._replace(features_version=SCORERS.index(name) + 1, **{**sizes, **arguments})
        wanted.check()
        return Architecture.of_scorer(wanted)
    chosen = Architecture.named(name, {})
    if not issubclass(chosen.kind, Scorer):
        # The config.toml of a run of version 2 lists a scorer's default sizes with any network.
        for key in sizes if sizes != {"width": 128, "head_width": 128} else ():
            raise KatanError(f"{key} is for a scorer; {name} takes its arguments from network_args")
        sizes = {}
    inherited = info.get("network_args") if name == info.get("network") else None
    return chosen._replace(arguments={**(inherited or {}), **sizes, **arguments}, usual_shape=usual)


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
