"""Curves with bands, and points with error bars, drawn for a paper."""

import io
import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from katan_env.support import KatanError, require, write_atomically

from ..evaluation.tables import one_line

# Okabe and Ito's colours, which the colour-blind can tell apart. The markers serve print in grey.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_MARKERS = "os^Dv<>PX*"
_MOST_MARKERS = 30
_PANEL_INCHES, _LEGEND_ROW_INCHES = (5.5, 3.3), 0.22
_LETTERS_ACROSS, _LETTERS_OF_A_KEY, _LETTERS_UP = 76, 8, 42  # of one panel
_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
# Publishers refuse Type 3 fonts, which are the default.
_SAVING = {"pdf.fonttype": 42, "ps.fonttype": 42, "svg.fonttype": "none", "svg.hashsalt": "katan"}
_AS_TEXT = {"parse_math": False, "usetex": False}


class Curve(NamedTuple):
    """The band has a gap where `low` and `high` are NaN."""

    x: Any
    y: Any
    low: Any
    high: Any


class Panel(NamedTuple):
    label: str
    curves: Sequence[Curve]
    level: Any = None  # to compare with


def check_format(path: Path) -> None:
    canvas = require("matplotlib.backend_bases", "render").FigureCanvasBase
    if path.suffix[1:].lower() not in canvas.get_supported_filetypes():
        raise KatanError(f"a plot needs an ending such as .png, .svg or .pdf, not {path}")


def draw(panels: Sequence[Panel], x_label: str, names: Sequence[str]) -> Any:
    """A matplotlib figure. `names` are those of each panel's curves, and then of its level."""
    figure, add_legend = _blank(len(panels), names)
    for axes, panel in zip(figure.axes, panels, strict=True):
        keys = [_draw_curve(axes, curve, index) for index, curve in enumerate(panel.curves)]
        if panel.level is not None:
            keys.append(axes.axhline(panel.level, color="grey", linestyle="--", linewidth=1))
        axes.set_xlabel(x_label, **_AS_TEXT)
        axes.set_ylabel(textwrap.fill(one_line(panel.label), _LETTERS_UP), **_AS_TEXT)
        axes.set_xlim(left=0)
    add_legend(keys)
    return figure


def draw_rows(title: str, rows: Sequence[str], panel: Panel, names: Sequence[str]) -> Any:
    """Percentages with error bars. A curve's `x` are rows, and `level` has a tick for each row."""
    figure, add_legend = _blank(1, names)
    axes, keys = figure.axes[0], []
    for index, (at, rate, low, high) in enumerate(panel.curves):
        style = {"color": _COLOURS[index], "fmt": _MARKERS[index], "markersize": 4, "capsize": 2}
        places = at + (index - (len(panel.curves) - 1) / 2) / 4
        keys.append(axes.errorbar(rate, places, xerr=[rate - low, high - rate], **style))
    keys += axes.plot(panel.level, range(len(rows)), "|", color="grey", markersize=14, zorder=1)
    axes.set(xlim=(-1, 101), ylim=(len(rows) - 0.5, -0.5), xlabel=panel.label)
    axes.set_yticks(range(len(rows)), rows)
    axes.set_title(title, fontsize=10, **_AS_TEXT)
    add_legend(keys)
    return figure


def _blank(panels: int, names: Sequence[str]) -> tuple[Any, Callable[[list[Any]], None]]:
    """A figure with room for a legend of these names, and what adds that, given their keys."""
    room = _LETTERS_ACROSS * panels - _LETTERS_OF_A_KEY
    names = [textwrap.fill(one_line(name), room) for name in names]
    widest = max(map(len, names)) + _LETTERS_OF_A_KEY
    columns = max(min(_LETTERS_ACROSS * panels // widest, len(names)), 1)
    rows = -(-sum(1 + name.count("\n") for name in names) // columns)
    size = _PANEL_INCHES[0] * panels, _PANEL_INCHES[1] + _LEGEND_ROW_INCHES * rows
    figure = require("matplotlib.figure", "render").Figure(size, layout="constrained")
    for axes in figure.subplots(1, panels, squeeze=False)[0]:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25, linewidth=0.6)

    def add_legend(keys: list[Any]) -> None:
        # The names come afterwards, because a legend can drop one that starts with an underscore.
        style = {"loc": "outside lower center", "ncols": columns, "frameon": False, "fontsize": 9}
        legend = figure.legend(keys, ["name"] * len(keys), **style)
        for text, name in zip(legend.get_texts(), names, strict=True):
            text.set(text=name, **_AS_TEXT)

    return figure, add_legend


def _draw_curve(axes: Any, curve: Curve, index: int) -> Any:
    colour = _COLOURS[index % len(_COLOURS)]
    if len(curve.x) > 1:
        axes.fill_between(curve.x, curve.low, curve.high, color=colour, alpha=0.15, linewidth=0)
    else:
        axes.vlines(curve.x, curve.low, curve.high, color=colour, alpha=0.3, linewidth=4)
    marks = {"marker": _MARKERS[index % len(_MARKERS)], "markersize": 3.5}
    every = -(-len(curve.x) // _MOST_MARKERS)
    return axes.plot(curve.x, curve.y, color=colour, linewidth=1.4, markevery=every, **marks)[0]


def save(figure: Any, path: Path, maker: str = "katan plot") -> None:
    """The same figure gives the same bytes. A PNG says what made it."""
    picture, kind = io.BytesIO(), path.suffix[1:].lower()
    metadata = {"Software": maker} if kind == "png" else _UNDATED.get(kind)
    more = {"metadata": metadata} if metadata else {}
    with require("matplotlib", "render").rc_context(_SAVING):
        figure.savefig(picture, format=kind, dpi=200, **more)
    write_atomically(path, picture.getvalue())
