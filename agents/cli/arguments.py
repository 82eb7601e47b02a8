"""What the commands share."""

import argparse
import re
from collections.abc import Callable
from typing import Any, NoReturn

from katan_env.internal.games import NUMBERS, SWITCHES
from katan_env.support import checks

AGENT_HELP = (
    "random, greedy, haggler, champion, search, a checkpoint, a run's folder, or module:Class"
)


class Parser(argparse.ArgumentParser):
    """Takes no abbreviations, which a later flag could make ambiguous; passes on no defaults."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings, allow_abbrev=False, argument_default=argparse.SUPPRESS)

    def parse_known_args(self, *arguments: Any, **keywords: Any) -> Any:
        chosen, unknown = super().parse_known_args(*arguments, **keywords)
        if flags := [word for word in unknown if re.match("--?[a-zA-Z]", word)]:
            self.error(
                checks.unknown("option", flags[0].partition("=")[0], self._option_string_actions)
            )
        return chosen, unknown

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message}\nSee: {self.prog} --help\n")


def add_command(commands: Any, name: str, run: Callable[..., None]) -> Parser:
    summary = (run.__doc__ or "").strip()
    parser: Parser = commands.add_parser(name, help=summary.partition("\n")[0], description=summary)
    parser.set_defaults(command=run)
    if name not in ("draw", "dataset", "plot"):
        meaning = "your module with a network or reward that a file names; may be repeated"
        parser.add_argument(
            "--import", dest="modules", action="append", metavar="MODULE", help=meaning
        )
    return parser


def offer_limit(text: str) -> int | None:
    return None if text.strip().lower() == "unlimited" else int(text)


def add_game_options(parser: Parser, offers: str) -> None:
    parser.add_argument("--rules", help="katan or official (katan)")
    for name, number in NUMBERS.items():
        may_be_unlimited = number.default is None
        values = f"{number.low} to {number.high}" + ", or unlimited" * may_be_unlimited
        default = offers if may_be_unlimited else number.default
        parser.add_argument(
            f"--{name.replace('_', '-')}",
            type=offer_limit if may_be_unlimited else int,
            metavar="N",
            help=f"{number.meaning} From {values} ({default})",
        )
    meaning = "small, or a file with a board, a position or a record (shuffled)"
    parser.add_argument("--board", metavar="BOARD", help=meaning)
    for switch in SWITCHES:
        flag, meaning = f"--{switch.replace('_', '-')}", "overrules this switch of the rules"
        parser.add_argument(flag, action=argparse.BooleanOptionalAction, help=meaning)
