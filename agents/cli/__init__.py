"""The `katan` command."""

import io
import sys
from collections.abc import Sequence
from typing import Any

from katan_env import __version__
from katan_env.support import KatanError, MissingExtra, as_path

from ..parallel.signals import Interrupted, Stopped
from ..training.config import read_board
from ..training.config_file import read_settings
from ..user_code import import_named
from . import contests, records, results, training
from .arguments import Parser
from .outputs import chatter_on_stderr, check_apart, say


def build_parser() -> Parser:
    parser = Parser(prog="katan", description="Train, evaluate, watch and play Catan agents.")
    parser.add_argument("--version", action="version", version=f"katan_env {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (training, contests, results, records):
        module.add_commands(commands)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):  # on Windows a pipe is cp1252, which lacks λ
        if isinstance(stream, io.TextIOWrapper) and stream.errors == "strict":
            stream.reconfigure(errors="backslashreplace")
    chosen = vars(build_parser().parse_args(arguments))
    try:
        check_apart(chosen)
        for module in chosen.pop("modules", ()):
            with chatter_on_stderr():
                import_named(module)
        if "board" in chosen:
            chosen["board"] = _read_board(chosen["board"])
        chosen.pop("command")(**chosen)
    except (KatanError, MissingExtra) as error:
        return _fail(f"error: {error}", 2)
    except FloatingPointError as error:
        return _fail(f"error: {error}; the run stopped, and its last checkpoint is intact", 1)
    except OSError as error:
        return _fail(f"error: {error}", 1)
    except Interrupted as stop:
        return _fail("stopped and saved; go on with --resume", 128 + stop.signal_number)
    except Stopped as stop:
        return _fail("stopped", 128 + stop.signal_number)
    except KeyboardInterrupt:
        return _fail("interrupted", 130)
    return 0


def _read_board(given: str | list[str]) -> Any:
    """A run's settings hold its board, whose own file may be gone. Training takes several."""
    if isinstance(given, list):
        return list(map(_read_board, given))
    if not given.lower().endswith(".toml"):
        return read_board(given)
    if not (boards := read_settings(as_path(given)).get("board")):
        raise KatanError(f"{given} has no board")
    return max(boards, key=boards.count)


def _fail(message: str, status: int) -> int:
    say(f"katan: {message}")
    return status
