"""The commands that make or read records: play, replay, analyse, draw, dataset and events."""

import codecs
import csv
import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from tqdm import tqdm

import katan_env
from katan_env import Record, save_dataset
from katan_env.internal.pictures import draw_game, draw_text, to_image, to_svg, view_of
from katan_env.internal.text import MINARI, Rows, table_of, write_parquet
from katan_env.support import KatanError, as_path, checks, require, write_atomically
from katan_env.support.files import files_in, replacing

from ..analysis import entry
from ..evaluation.tables import inert
from ..parallel.signals import stopping_on_signals
from ..web.review import Review
from ..web.session import Session
from .arguments import AGENT_HELP, add_command, add_game_options
from .outputs import chatter_on_stderr, check_output, say

_FILE_HELP = "a record, or a position in a .json file"


def add_commands(commands: Any) -> None:
    page = add_command(commands, "play", play)
    page.add_argument("--against", nargs="+", metavar="AGENT", help=f"{AGENT_HELP} (champion)")
    page.add_argument("--partner", metavar="AGENT", help="yours, with --partners (champion)")
    add_game_options(page, offers="no limit")
    page.add_argument("--seed", type=int, help="for the first game (random)")
    page.add_argument("--record-to", type=as_path, metavar="FOLDER", help="where to save (games)")
    viewer = add_command(commands, "replay", replay)
    viewer.add_argument("file", type=as_path, help=_FILE_HELP)
    viewer.add_argument("--agent", help="the checkpoint whose opinion is shown (champion)")
    for parser in (page, viewer):
        parser.add_argument("--port", type=int, help="on this machine only (any free one)")
        parser.add_argument("--no-browser", action="store_true", help="only print the address")

    advice = add_command(commands, "analyse", analyse)
    advice.add_argument("file", type=as_path, help=_FILE_HELP)
    advice.add_argument("--move", type=int, help="only the position after this many moves")
    advice.add_argument("--agent", help="a network that estimates win chances (champion)")
    advice.add_argument("--effort", type=float, help="multiplies the playouts, and the time (1)")
    advice.add_argument("--seed", type=int, help="for the cards and dice that are tried (0)")
    advice.add_argument("--json", action="store_true", dest="as_json", help="print JSON")

    picture = add_command(commands, "draw", draw)
    picture.add_argument("file", type=as_path, help=_FILE_HELP)
    picture.add_argument("--out", type=as_path, help="a .svg, .png or .gif (text, to the terminal)")
    picture.add_argument("--move", type=int, help="draw the game after this many moves (all)")
    picture.add_argument("--seat", type=int, help="show only what this seat knows")
    picture.add_argument("--labels", action="store_true", help="number the corners and hexes")
    picture.set_defaults(out=None, move=None, seat=None, labels=False)

    arrays = add_command(commands, "dataset", dataset)
    table = add_command(commands, "events", events)
    outputs = {arrays: ".npz, .parquet or minari:NAME-v0", table: ".parquet or .csv"}
    for parser, kinds in outputs.items():
        parser.add_argument("records", nargs="+", type=as_path, help=".katan files, or folders")
        parser.add_argument("--out", type=as_path, required=True, help=f"what to write: {kinds}")
    arrays.add_argument("--keep-forced", action="store_true", help="keep moves that had no choice")
    meaning = "keep only the decisions made under these names in the records"
    arrays.add_argument("--agent", nargs="+", action="extend", metavar="NAME", help=meaning)


def _server() -> Any:
    for module in ("starlette", "uvicorn"):
        require(module, "web")
    from ..web import server

    return server


def play(port: int = 0, no_browser: bool = False, **settings: Any) -> None:
    """Take a seat against agents, in the browser."""
    server = _server()
    with chatter_on_stderr():
        session = Session(**settings)
    with stopping_on_signals():
        try:
            server.serve(server.play_routes(session), "play.html", port, not no_browser)
        finally:
            if news := session.close():
                say(news)


def replay(file: Path, agent: str = "champion", port: int = 0, no_browser: bool = False) -> None:
    """Step through a record in the browser, with a network's opinion of each move."""
    server = _server()
    with chatter_on_stderr():
        review = Review(entry.read_game_file(file), file.name, agent)
    review.start_analysis()
    with stopping_on_signals():
        server.serve(server.replay_routes(review), "replay.html", port, not no_browser)


def analyse(file: Path, as_json: bool = False, **settings: Any) -> None:
    """Find the best moves in a position, or the costliest decisions and the luck in a record."""
    with chatter_on_stderr():
        found = entry.analyse(file, progress=True, **settings)
    print(json.dumps(found.to_dict(), indent=2) if as_json else found)


def draw(file: Path, out: Path | None, move: int | None, seat: int | None, labels: bool) -> None:
    """Draw a record or a position as text, SVG, PNG or an animated GIF."""
    record = entry.read_game_file(file)
    if move is not None:
        checks.integer("--move", move, 0, len(record.moves))
        record = replace(record, moves=record.moves[:move])
    view = view_of(record.game(seed=0), seat, record.names)
    if out is None:
        return print(draw_text(view))
    if (suffix := out.suffix.lower()) not in (".svg", ".png", ".gif"):
        raise KatanError(f"--out must end in .svg, .png or .gif, not {out.name}")
    check_output(out)
    if suffix == ".gif":
        record.save_gif(out, seat, labels=labels)
    elif suffix == ".svg":
        write_atomically(out, to_svg(draw_game(view, labels)).encode())
    else:
        with replacing(out) as picture:
            to_image(draw_game(view, labels)).save(picture, "PNG", optimize=True)


def _loaded(paths: list[Path]) -> Iterator[Record]:
    files = [f for path in paths for f in (files_in(path, ".katan") if path.is_dir() else [path])]
    if not files:
        raise KatanError(f"{paths[0]} holds no .katan file")
    yield from map(Record.load, tqdm(files, unit="game"))


def dataset(
    records: list[Path], out: Path, keep_forced: bool = False, agent: list[str] | None = None
) -> None:
    """Turn records into arrays of observations, masks, actions and rewards."""
    if not str(out).startswith(MINARI):
        check_output(out)
    with chatter_on_stderr():
        rows, games = save_dataset(_loaded(records), out, skip_forced=not keep_forced, agent=agent)
    say(f"{out} holds {rows} decisions from {games} games")


def events(records: list[Path], out: Path) -> None:
    """Turn records into a table with a row for each move and each remark."""
    if not (write := {".parquet": write_parquet, ".csv": _write_csv}.get(out.suffix.lower())):
        raise KatanError(f"--out must end in .parquet or .csv, not {out.name}")
    check_output(out)
    write(out, katan_env.events([]), map(table_of, _loaded(records), count()))


def _write_csv(path: Path, empty: Rows, parts: Iterable[Rows]) -> None:
    with replacing(path) as file:
        writer = csv.writer(codecs.getwriter("utf-8")(file), lineterminator="\n")
        writer.writerow(empty)
        for rows in parts:
            cells = (map(inert, it) if it.dtype == object else it.tolist() for it in rows.values())
            writer.writerows(zip(*cells, strict=True))
