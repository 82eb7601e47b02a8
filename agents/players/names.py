"""The parts of an agent's name, as in `no-offers:search:builtin:champion(simulations=50)`."""

import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from katan_env.support import KatanError, as_path, checks

from ..networks.checkpoint import SUFFIX, checkpoint_file
from .chat import LLM
from .hub import HUB
from .outside import names_outside_agent

NUMBERED_CHAMPIONS = ("champion-1", "champion-2", "champion-3")
ALPHABETA = "alphabeta"
NAMES = ("random", "greedy", "haggler", *NUMBERED_CHAMPIONS, "champion", "search", ALPHABETA)
OF_A_NETWORK, OF_A_SEARCH = ("temperature",), ("temperature", "simulations")

_PREFIXES = re.compile(r"(no-offers:(?=.))*(search:(?=.))?(builtin:)?(.*)", re.DOTALL)
_SETTINGS = re.compile(r"(.*\S)\s*(\(\s*(\w+)\s*=.*)", re.DOTALL)


class AgentName(NamedTuple):
    core: str
    """One of NAMES, a path, a repository on the Hub, or code with its arguments."""
    settings: str = ""
    """A network's or a search's, in their brackets."""
    no_offers: bool = False
    search: bool = False
    builtin: bool = False

    @classmethod
    def parse(cls, text: str) -> Self:
        no_offers, search, builtin, rest = _PREFIXES.findall(text)[0]
        name = cls(rest, "", bool(no_offers), bool(search), bool(builtin))
        # Brackets may also be part of a path, as in `runs/a(rate=1)`.
        if not name.is_code and not is_path(rest) and (match := _SETTINGS.fullmatch(rest)):
            core, settings, key = match.groups()
            if core in NAMES or name.is_on_hub or is_path(core) or key in OF_A_SEARCH:
                name = name._replace(core=core, settings=settings)
        if builtin:
            checks.one_of("built-in agent", name.core, NAMES)
        return name

    def __str__(self) -> str:
        prefixes = "no-offers:" * self.no_offers, "search:" * self.search, "builtin:" * self.builtin
        return "".join([*prefixes, self.core, self.settings])

    @property
    def is_on_hub(self) -> bool:
        return self.core.startswith(HUB)

    @property
    def is_code(self) -> bool:
        """Whether loading it would import a module, unpickle a file or call an endpoint."""
        is_foreign = self.core.startswith(LLM) or names_outside_agent(self.core)
        return is_foreign and not (self.search or self.builtin or self.is_on_hub)

    def pinned(self) -> Self:
        """With the number of the champion that `champion` and `search` mean in this release."""
        if self.core not in ("champion", "search"):
            return self
        searches = self.search or self.core == "search"
        return self._replace(core=NUMBERED_CHAMPIONS[-1], search=searches)

    def unambiguous(self) -> Self:
        """With `builtin:` before any of ours, so that no later file changes its meaning."""
        is_ours = self.core in NAMES
        if not self.builtin and (is_ours or self.is_code) and is_checkpoint(self.core):
            raise two_meanings(self.core, self.settings)
        if (self.no_offers or self.search) and is_checkpoint(str(self)):
            raise two_meanings(str(self))
        return self._replace(builtin=is_ours)


def two_meanings(core: str, settings: str = "", kind: str = "checkpoint") -> KatanError:
    name = core + settings
    other = f"write builtin:{name} for ours" if core in NAMES else "rename it for the agent"
    return KatanError(
        f"{core} is both an agent's name and a {kind} in this folder; "
        f"{other}, or write ./{name} for the {kind}"
    )


def _found_at(text: str) -> Path | None:
    with suppress(OSError, ValueError):  # a name need not be a possible path
        if text:
            return checkpoint_file(path := as_path(text)) or (path if path.exists() else None)
    return None


def is_path(text: str) -> bool:
    return _found_at(text) is not None


def is_checkpoint(text: str) -> bool:
    return (file := _found_at(text)) is not None and file.suffix == SUFFIX
