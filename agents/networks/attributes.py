"""Plain values that are set on a module after it is made, such as a loss's weight.

They travel and are saved with its weights, as one tensor of text.
"""

import ast
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from torch import nn

from katan_env.errors import KatanError
from katan_env.support.arrays import Array

from .architecture import ATTRIBUTES

_NOTED = "_first_attributes"
_NOT_ITS_OWN = {*vars(nn.Module()), "_made_with", _NOTED}


def own_attributes(module: nn.Module) -> Iterator[tuple[str, Any]]:
    """Of all its layers, but for what torch keeps there."""
    for path, layer in module.named_modules():
        for name in sorted(vars(layer).keys() - _NOT_ITS_OWN):
            yield f"{path}.{name}", vars(layer)[name]


def _literal(value: Any) -> str | None:
    """For numbers and text, and for lists, tuples and dicts of them."""
    value = value.item() if isinstance(value, np.number | np.bool_) else value
    if type(value) in (list, tuple, dict):
        is_dict = isinstance(value, dict)
        parts = [_literal(each) for each in (value.items() if is_dict else value)]
        if None in parts:
            return None
        if is_dict:
            return "{" + ", ".join(f"{_literal(k)}: {_literal(v)}" for k, v in value.items()) + "}"
        return ("[{}]" if type(value) is list else "({})").format("".join(f"{p}," for p in parts))
    if type(value) is float and not math.isfinite(value):
        return None if math.isnan(value) else f"{'-' * (value < 0)}1e999"
    return repr(value) if value is None or type(value) in (bool, int, float, str) else None


def plain_attributes(module: nn.Module) -> dict[str, str]:
    return {key: text for key, value in own_attributes(module) if (text := _literal(value))}


def unsaved_state(module: nn.Module) -> Iterator[tuple[str, Any]]:
    """What neither its weights nor its plain attributes hold, its layers themselves included."""
    stored = module.state_dict().keys()
    yield from ((path, id(layer)) for path, layer in module.named_modules())
    yield from ((key, None if key in stored else it) for key, it in module.named_buffers())
    for key, value in own_attributes(module):
        if not _literal(value) and key not in (".network", ".config", ".load"):  # an algorithm's
            yield key, value


def note_attributes(module: nn.Module) -> None:
    """What it has now will come back whenever it is made, and so needs no saving."""
    vars(module)[_NOTED] = plain_attributes(module)


def changed_attributes(module: nn.Module, since: nn.Module | None = None) -> dict[str, Array]:
    if (first := vars(module if since is None else since).get(_NOTED)) is None:
        return {}
    changed = {key: it for key, it in plain_attributes(module).items() if first.get(key) != it}
    return {ATTRIBUTES: np.frombuffer(repr(changed).encode(), np.uint8)} if changed else {}


def set_attributes(module: nn.Module, changed: Array | None) -> None:
    """Any others go back to what they first were."""
    present = plain_attributes(module)
    wanted = {key: text for key, text in vars(module).get(_NOTED, {}).items() if key in present}
    try:
        wanted |= {} if changed is None else ast.literal_eval(changed.tobytes().decode() or "{}")
        for key, text in sorted(wanted.items() - present.items()):
            path, _, name = key.rpartition(".")
            layer = module.get_submodule(path)
            if name in _NOT_ITS_OWN or hasattr(nn.Module, name):
                raise ValueError(f"{name} belongs to torch")
            setattr(layer, name, ast.literal_eval(text))
    except (ValueError, SyntaxError, TypeError, AttributeError, RecursionError) as error:
        raise KatanError(f"the saved attributes do not fit the network: {error}") from None
