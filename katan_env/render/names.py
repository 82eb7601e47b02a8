"""Players' names, made to fit where they are shown."""

import re
from collections.abc import Sequence
from itertools import zip_longest

# What a long name loses first, as in "Orange (llm:MODEL(talk=True))", unless a name needs it.
_SETTINGS, _ASIDE = re.compile(r"(?<=\w)\(\w+=[^()]*\)(?=\)?$)"), re.compile(r" \(.*\)$")


def short_names(names: Sequence[str], width: int) -> list[str]:
    """One line each, at most `width` long, and no two alike."""
    plain = [_one_line(name).removesuffix(".safetensors") for name in names]
    for brackets in (_SETTINGS, _ASIDE):
        bare = {name: brackets.sub("", name) if len(name) > width else name for name in plain}
        plain = [bare[name] if [*bare.values()].count(bare[name]) == 1 else name for name in plain]
    short = [_shortened(name, plain, width) for name in plain]
    if len(set(short)) == len(short):
        return short
    numbered = [f"{_shortened(name, plain, width - 2)} {seat}" for seat, name in enumerate(plain)]
    mixed = [
        name if short.count(name) == 1 else other
        for name, other in zip(short, numbered, strict=True)
    ]
    return mixed if len(set(mixed)) == len(mixed) else numbered


def _one_line(name: str) -> str:
    return "".join(filter(str.isprintable, " ".join(name.split())))


def _parting(one: str, other: str) -> int:
    """Where two different names first differ."""
    return next(index for index, (a, b) in enumerate(zip_longest(one, other)) if a != b)


def _shortened(name: str, names: Sequence[str], width: int) -> str:
    """Keeps the place where the name parts from the long one most like it, or else its end."""
    if len(name) <= width:
        return name
    rivals = [other for other in names if other != name and len(other) > width]
    parting = max((_parting(name, other) for other in rivals), default=len(name))
    if parting > len(name) - width + 2:
        return "…" + name[1 - width :]
    if (start := parting - width // 2) <= 0:
        return name[: width - 1] + "…"
    return "…" + name[start : start + width - 2] + "…"
