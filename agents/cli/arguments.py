"""What the commands share."""

import argparse
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from functools import partial
from itertools import pairwise
from typing import Any, NoReturn

from katan_env.internal.engine import HOUSE_RULES
from katan_env.internal.games import OPTIONS, SWITCHES, TABLES, option_from_text
from katan_env.support import KatanError, as_path, checks
from katan_env.support.machine import usable_cores

from ..parallel.cluster import WAIT_SECONDS

AGENT_HELP = (
    "random, greedy, haggler, champion, search, a checkpoint, a run's folder, "
    "hf:OWNER/REPO@REVISION or module:Class"
)
CONTENDER_HELP = f"{AGENT_HELP}; also 'module:Class(name=value)', llm:MODEL, sb3:PATH or alphabeta"
_SWITCHED_ON = {"--" + key.replace("_", "-") for key, it in OPTIONS.items() if it.default is False}
_TRUTHS = ("true", "false", "on", "off", "yes", "no", "0", "1")


def _whole_number(text: str) -> int:
    """It may have an exponent, as in 1e4. A float would round a seed."""
    with suppress(InvalidOperation):
        if (number := Decimal(text)) % 1 == 0:
            return int(number)
    return int(text)


class Parser(argparse.ArgumentParser):
    """Takes no abbreviations, which a later flag could make ambiguous; passes on no defaults."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings, allow_abbrev=False, argument_default=argparse.SUPPRESS)
        self.register("type", int, _whole_number)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        words = list(map(self._as_ours, sys.argv[1:] if args is None else args))
        for at, (word, following) in enumerate(pairwise(words)):
            if word in _SWITCHED_ON and following.lower() not in _TRUTHS:  # it may name an agent
                words[at] += "=on"
        chosen, unknown = super().parse_known_args(words, namespace)
        if flags := [word for word in unknown if re.match("--?[a-zA-Z]", word)]:
            name = flags[0].partition("=")[0]
            self.error(checks.unknown("option", name, self._option_string_actions))
        return chosen, unknown

    def _as_ours(self, word: str) -> str:
        """Sweeps write --learning_rate=0.01 and --overlap=False."""
        name, equals, value = word.partition("=")
        flag = name.replace("_", "-")
        if not (action := self._option_string_actions.get(flag)):
            return word
        if isinstance(action, argparse.BooleanOptionalAction) and flag == action.option_strings[0]:
            switches = dict(zip(("true", "false"), action.option_strings, strict=True))
            return switches.get(value.lower(), flag + equals + value)
        return flag + equals + value

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message}\nSee: {self.prog} --help\n")


def add_command(commands: Any, name: str, run: Callable[..., None]) -> Parser:
    summary = (run.__doc__ or "").strip()
    parser: Parser = commands.add_parser(name, help=summary.partition("\n")[0], description=summary)
    parser.set_defaults(command=run)
    if name not in ("draw", "dataset", "events", "plot"):
        meaning = "your module with code that a file names; may be repeated"
        parser.add_argument(
            "--import", dest="modules", action="append", metavar="MODULE", help=meaning
        )
    return parser


def _option(name: str, text: str) -> Any:
    with suppress(ValueError):  # it may also be a word, such as unlimited
        text = str(_whole_number(text))
    try:
        return option_from_text(name, text)
    except KatanError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def add_game_options(parser: Parser, offers: str) -> None:
    parser.add_argument("--rules", help="katan or official (katan)")
    for name, option in OPTIONS.items():
        is_number, may_be_unlimited = name not in TABLES and option.high > 1, option.default is None
        values = f"{option.low} to {option.high}" + ", or unlimited" * may_be_unlimited
        default = offers if may_be_unlimited else option.default
        may_stand_alone = name in HOUSE_RULES.keys() - TABLES  # a number then says what it takes
        parser.add_argument(
            f"--{name.replace('_', '-')}",
            type=partial(_option, name),
            metavar="N" if is_number else "TEXT" if name in TABLES else "on|off",
            nargs="?" if may_stand_alone else None,
            const="on" if may_stand_alone else None,
            help=option.meaning + f" From {values} ({default})" * is_number,
        )
    meaning = "small, or a file with a board, a position or a record (shuffled)"
    parser.add_argument("--board", metavar="BOARD", help=meaning)
    for switch in SWITCHES:
        flag, meaning = f"--{switch.replace('_', '-')}", "overrules this switch of the rules"
        parser.add_argument(flag, action=argparse.BooleanOptionalAction, help=meaning)


def add_ways_to_play(parser: Parser) -> None:
    """The flags of a contest that change none of its games."""
    add = parser.add_argument
    add("--move-timeout", type=float, metavar="SECONDS", help="stop if your agent takes longer")
    add("--record-to", type=as_path, metavar="FOLDER", help="save every game")
    meaning = "keep games and replies, to go on from (for an llm: model, in journals/)"
    add("--journal", type=as_path, metavar="FILE", help=meaning)
    add("--no-journal", dest="journal", action="store_false", help="keep none for an llm: model")
    add("--mended", action="store_true", help="go on from a journal, though your code has changed")
    add("--processes", type=int, help="on this machine (one a core)")
    add("--workers", type=int, help="play on this many Ray actors instead")
    add("--ray-address", help="a Ray cluster to join")
    add("--ray-wait", type=float, metavar="SECONDS", help=f"for its cores ({WAIT_SECONDS})")
    parser.set_defaults(processes=usable_cores(), progress=True)


def add_forms(parser: Parser, *forms: str) -> None:
    one_of = parser.add_mutually_exclusive_group()
    for form in forms:
        one_of.add_argument(f"--{form}", dest="form", action="store_const", const=form)
