"""Dataclasses whose annotations check their values. pydantic does the checking."""

import functools
from dataclasses import Field, field, fields
from typing import Annotated, Any, Self, TypeVar

import numpy as np
import pydantic

from katan_env.errors import KatanError, WrongType
from katan_env.support import checks

Item = TypeVar("Item")


def setting(default: Any, meaning: str) -> Any:
    if isinstance(default, dict):
        return field(default_factory=dict, hash=False, metadata={"meaning": meaning})
    return field(default=default, hash=default is not None, metadata={"meaning": meaning})


def within(low: float, high: float = 2**62, step: int | None = None) -> Any:
    return pydantic.Field(ge=low, le=high, multiple_of=step)


def converted(convert: Any) -> Any:
    return pydantic.BeforeValidator(convert)


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return tuple(map(_plain, value))
    is_scalar = isinstance(value, np.generic | np.ndarray) and value.ndim == 0
    return value.item() if is_scalar and value.dtype.kind in "biuf" else value


Several = Annotated[
    tuple[Item, ...],
    pydantic.Field(max_length=100),
    converted(lambda given: given if isinstance(given, tuple) else (given,)),
]
NOT_EMPTY = pydantic.Field(min_length=1)
_STRICT = pydantic.ConfigDict(strict=True, allow_inf_nan=False, str_strip_whitespace=True)


@functools.cache
def adapter_of(setting: "Field[Any]") -> "pydantic.TypeAdapter[Any]":
    annotation: Any = setting.type
    return pydantic.TypeAdapter(annotation, config=_STRICT)


def checked(setting: "Field[Any]", value: Any) -> Any:
    try:
        return adapter_of(setting).validate_python(_plain(value))
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        if isinstance(cause := first.get("ctx", {}).get("error"), KatanError):
            raise cause from None
        _, should, wanted = first["msg"].partition(" should ")
        kind = WrongType if first["type"].endswith("_type") else KatanError
        reason = f"must {wanted}" if should else f"is wrong ({first['msg']})"
        raise kind(f"{setting.name} {reason}, not {checks.brief(first['input'])}") from None


class CheckedSettings:
    """The base of frozen dataclasses that are made with `setting`."""

    __dataclass_fields__: Any

    def __new__(cls, *_: Any, **given: Any) -> Self:
        for name in given.keys() - cls.__dataclass_fields__.keys():
            raise WrongType(checks.unknown("setting", name, cls.__dataclass_fields__))
        return super().__new__(cls)

    def __post_init__(self) -> None:
        for each in fields(self):  # type: ignore[arg-type]
            object.__setattr__(self, each.name, checked(each, getattr(self, each.name)))
