"""What tells one contest from another, as far as a journal can check it.

Code counts as Python compiled it, so a comment does not. A library's code counts by its name.
A pickle would not do, since it holds a module's functions by name, and differs between processes.
"""

import dis
import hashlib
import json
import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from katan_env.internal.games import is_compiled, is_ours, name_of, unwrapped

from ..agent import Agent
from ..players.names import ALPHABETA, OF_A_SEARCH
from ..players.outside import Adopted, MaskablePPOAgent
from ..players.simple import WithoutOffers
from ..players.text import TextAgent
from ..user_code import is_users_own
from .entrants import Entrant, make_player
from .matches import Block, BlockRunner

_DIGITS = 16  # of a checksum in a journal
_NOT_THE_USERS = {"katan_agents", "torch", *sys.stdlib_module_names}
# For an agent's code as a contest in this process left it, the codes from which play led there.
_BEFORE_PLAY = defaultdict[str | None, set[str]](set)
_PLAIN = (type(None), bool, int, float, complex, str)
_GENERATORS = ("Random", "RandomState", "Generator")  # Python's, NumPy's, torch's
Contest = dict[str, Any]  # as `identity_of` describes it


def identity_of(
    everyone: BlockRunner, fields: Sequence[Sequence[int]], blocks: Sequence[Block], **settings: Any
) -> Contest:
    """As it comes back from JSON."""
    dealt = (part for block in blocks for part in (block.seeds, block.lineups, block.agent_seed))
    named = zip(everyone.names, everyone.entrants, strict=True)
    agents = [{"name": name, **_described(entrant)} for name, entrant in named]
    identity = {"agents": agents, "fields": list(map(list, fields)), **settings}
    return dict(json.loads(json.dumps(identity | {"schedule": checksum(dealt)})))


def note_effects_of_play(entrants: Sequence[Entrant], contest: Contest) -> None:
    for entrant, before in zip(entrants, contest["agents"], strict=True):
        if "code" in before:
            with suppress(Exception):  # the agent may be what has failed
                earlier = {before["code"], *_BEFORE_PLAY[before["code"]]}
                _BEFORE_PLAY[_described(entrant)["code"]] |= earlier


def has_changed(was: str | None, code: str | None) -> bool:
    """What play does to an agent's counters and caches is no change, so the same call goes on."""
    return was != code and was not in _BEFORE_PLAY[code]


def _described(entrant: Entrant) -> dict[str, Any]:
    """`code` covers all that is the user's own, and is absent if nothing is."""
    if entrant == ALPHABETA:
        return {"class": ALPHABETA}
    whole = make_player(entrant, 0) if isinstance(entrant, str) else entrant
    agent = unwrapped(whole)
    described = {"class": name_of(agent), "offers": agent is whole, **_traits(agent)}
    if (own := _users_part(agent)) is not None:
        package = str(getattr(own, "__module__", "")).partition(".")[0]
        package = "__main__" if package in _NOT_THE_USERS else package
        with_arguments = entrant if isinstance(entrant, str) else ""
        described["code"] = _fingerprint((own, with_arguments), package)
    if "weights" in described:  # our classes may be renamed
        del described["class"]
    return described


def _is_our_class(thing: Any) -> bool:
    return type(thing).__module__.startswith("katan_agents.")


def _users_part(agent: Any) -> Any:
    if not _is_our_class(agent):
        return agent
    if isinstance(agent, Adopted):
        return agent._player
    if isinstance(agent, MaskablePPOAgent):
        return agent._statistics
    network = agent.network if is_ours(agent) and not is_compiled(agent) else None
    return None if _is_our_class(network) else network


def _stand_in(thing: Any) -> Any:
    """One of our agents within a user's counts as it would at the table."""
    if not (isinstance(thing, Agent) and _is_our_class(thing)):
        return thing
    if isinstance(thing, WithoutOffers):
        return [WithoutOffers, thing.inner]
    return [name_of(thing), _traits(thing), _users_part(thing)]


def _traits(agent: Any) -> dict[str, Any]:
    if isinstance(agent, TextAgent):
        return agent._manner()
    if not _is_our_class(agent):
        return {}
    traits = {key: getattr(agent, key) for key in OF_A_SEARCH if hasattr(agent, key)}
    if digest := weights_sha256(agent):
        traits["weights"] = digest[:_DIGITS]
    return traits


def weights_sha256(agent: Any) -> str | None:
    """Of the network with which one of our classes plays, as it is in memory."""
    if not _is_our_class(agent):
        return None
    agent = getattr(agent, "evaluator", agent)
    if hasattr(agent, "_trained") and agent._network is None:  # it plays without torch
        weights = agent._trained.tensors
    else:
        name = "_policy" if isinstance(agent, MaskablePPOAgent) else "network"
        tensors = getattr(agent, name).state_dict() if hasattr(agent, name) else {}
        weights = {name: tensor.cpu().float().numpy() for name, tensor in tensors.items()}
    return checksum((weights[name] for name in sorted(weights)), None) if weights else None


def checksum(arrays: Iterable[Any], digits: int | None = _DIGITS) -> str:
    total = hashlib.sha256()
    for array in arrays:
        total.update(np.asarray(array).tobytes())
    return total.hexdigest()[:digits]


def _fingerprint(thing: Any, package: str) -> str:
    """`package` is the user's even if it is installed."""
    walk, total, waiting = _Walk(package), hashlib.sha256(), [thing]
    met: dict[int, tuple[int, Any]] = {}  # which also keeps an id from being used again
    while waiting:
        if type(each := waiting.pop()) is bytes:
            total.update(each)
        elif type(each) in _PLAIN:
            total.update(ascii([each]).encode())
        elif type(each) is tuple:
            waiting += [*each, len(each)]
        elif id(each) in met:
            waiting.append(met[id(each)][0])
        else:
            met[id(each)] = len(met), each
            with suppress(Exception):  # what cannot be looked into, such as a lock, has no parts
                waiting += walk.parts(_stand_in(each))
    return total.hexdigest()[:_DIGITS]


class _Walk:
    def __init__(self, package: str) -> None:
        self._package, self._imported = package, set[str]()

    def _is_own(self, module: str, file: str | None) -> bool:
        return module.partition(".")[0] in ("__main__", self._package) or is_users_own(file)

    def _has_own_class(self, kind: type) -> bool:
        file = getattr(sys.modules.get(kind.__module__), "__file__", None)
        return self._is_own(kind.__module__, file)

    def parts(self, thing: Any) -> Iterable[Any]:
        match thing:
            case ModuleType():
                is_own = self._is_own(thing.__name__, vars(thing).get("__file__"))
                is_namespace = "__path__" in vars(thing) and not vars(thing).get("__file__")
                return _members(thing) if is_own or is_namespace else [thing.__name__]
            case type() if self._has_own_class(thing):
                return [thing.__bases__, *_members(thing)]
            case type():
                return [thing.__qualname__]
            case FunctionType():
                return self._of_function(thing)
            case MethodType():
                return [thing.__func__, thing.__self__]
            case CodeType():
                imported = map(self._source_of, _operands(thing, "IMPORT_NAME"))
                return [thing.co_code, thing.co_names, thing.co_consts, *chain(*imported)]
            case CellType():
                return [thing.cell_contents]
        return self._of_object(thing)

    def _of_function(self, function: FunctionType) -> Iterator[Any]:
        yield function.__closure__  # a library's decorator may hold the user's function there
        space, code = function.__globals__, function.__code__
        if space.get("__file__") and not self._is_own(space["__name__"], space["__file__"]):
            yield code.co_qualname
            return
        yield from (code, function.__defaults__, function.__kwdefaults__, vars(function))
        yield from (space[name] for name in _operands(code, "LOAD_GLOBAL") if name in space)
        if any(True for _ in _operands(code, "IMPORT_NAME")):  # which may be a relative one
            yield from self._source_of(space.get("__package__") or "")

    def _source_of(self, module: str) -> Iterator[CodeType]:
        """What a function imports only when it is called may not have been imported yet."""
        if not (top := module.partition(".")[0]) or top in self._imported:
            return
        self._imported.add(top)
        with suppress(ValueError, SyntaxError):
            if not (spec := find_spec(top)):
                return
            places = list(spec.submodule_search_locations or [spec.origin or ""])
            for place in map(Path, filter(os.path.isabs, places)):
                if self._is_own(top, str(place)):
                    for file in sorted(place.rglob("*.py")) if place.is_dir() else [place]:
                        yield compile(file.read_bytes(), "", "exec", dont_inherit=True)

    def _of_object(self, thing: Any) -> Iterator[Any]:
        yield (kind := type(thing))
        torch = sys.modules.get("torch")
        if isinstance(thing, os.PathLike):
            yield os.fspath(thing)
        elif torch and isinstance(thing, torch.Tensor):
            yield thing.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().tobytes()
        elif kind in (set, frozenset):
            yield sorted(thing, key=repr)
        elif kind in (dict, list):
            yield tuple(thing.items() if kind is dict else thing)
        elif kind is property:
            yield thing.fget
        elif self._has_own_class(kind):
            yield getattr(thing, "__dict__", None)  # even if it refuses to be pickled
            yield from _as_pickled(thing)
        elif hasattr(thing, "__wrapped__"):  # as in a static method, or one compiled by Numba
            yield thing.__wrapped__
        elif not _is_transient(kind):
            yield from _as_pickled(thing)


def _as_pickled(thing: Any) -> list[Any]:
    return [list(part) if isinstance(part, Iterator) else part for part in thing.__reduce_ex__(4)]


def _is_transient(kind: type) -> bool:
    """Connections, files and locks, which `with` closes, and generators, which are reseeded."""
    return kind.__name__ in _GENERATORS or hasattr(kind, "__enter__") or hasattr(kind, "__aenter__")


def _members(space: Any) -> list[Any]:
    """Without what Python adds, such as the path of its file."""
    members = sorted(vars(space).items())
    return [(name, it) for name, it in members if callable(it) or not name.startswith("__")]


def _operands(code: CodeType, operation: str) -> Iterator[str]:
    yield from (each.argval for each in dis.get_instructions(code) if each.opname == operation)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _operands(inner, operation)
