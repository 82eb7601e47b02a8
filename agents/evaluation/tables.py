"""Rows as an aligned table, as Markdown or LaTeX, or as CSV."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from katan_env.support.checks import seed_as_text

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\n")
_LATEX = str.maketrans(
    {
        **{each: f"\\{each}" for each in "&%$#_{}"},
        # In braces, these are no argument of the line break before them, and join no neighbour.
        **{each: f"{{{each}}}" for each in "[*`"},
        **{"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"},
        **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"},
    }
)

Rows = Sequence[Mapping[str, str]]


def one_line(text: str) -> str:
    return "".join(each if each.isprintable() else " " for each in text)


def for_markdown(text: str) -> str:
    text = re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", one_line(text).strip())
    # What would begin a heading or a list.
    return re.sub(r"^(\d*)(#|[-+.)](?= ))", r"\1\\\2", text)


def _for_latex(text: str) -> str:
    """tabulate's own escaping leaves out `[`, `*` and `|`."""
    return re.sub("-(?=-)", "-{}", one_line(text).translate(_LATEX))


class Printable:
    """A result that prints as paragraphs and tables, in which whatever a user named stays text."""

    def _parts(self) -> Iterable[str | Rows]:
        raise NotImplementedError

    def __str__(self) -> str:
        return self._page("plain", str, line_break="\n")

    def to_markdown(self) -> str:
        """The summary as Markdown, with names escaped."""
        return self._page("pipe", for_markdown)

    def to_latex(self) -> str:
        """The summary as LaTeX that needs no package, with names escaped."""
        return self._page("latex_raw", _for_latex)

    def _page(self, style: str, escape: Callable[[str], str], line_break: str = "\n\n") -> str:
        return "\n\n".join(
            line_break.join(map(escape, part.split("\n")))
            if isinstance(part, str)
            else _table([{escape(k): escape(v) for k, v in row.items()} for row in part], style)
            for part in self._parts()
            if part
        )


def _table(rows: Rows, style: str) -> str:
    from tabulate import tabulate  # slow to import, and of no use to a process that only plays

    alignment = ["left", *["right"] * (len(rows[0]) - 1)]
    return tabulate(rows, "keys", tablefmt=style, colalign=alignment, disable_numparse=True)


def _as_csv(heads: Iterable[str], rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(heads)
    writer.writerows([inert(c) if isinstance(c, str) else c for c in row] for row in rows)
    return text.getvalue()


def rows_as_csv(rows: Sequence[Mapping[str, Any]]) -> str:
    """An interval, a list or a dict in a row takes a column for each of its values."""
    flat = [dict(cell for item in row.items() for cell in _cells(*item)) for row in rows]
    return _as_csv(flat[0], map(dict.values, flat))


def _cells(key: str, value: Any) -> list[tuple[str, Any]]:
    if key == "interval":
        value = dict(zip(("low", "high"), value, strict=True))
    elif isinstance(value, list):
        value = dict(enumerate(value, 1))
    return [(f"{key}_{k}", v) for k, v in value.items()] if type(value) is dict else [(key, value)]


def results_as_csv(results: Mapping[str, Sequence[Any]]) -> str:
    columns = {**results, "seed": list(map(seed_as_text, results["seed"]))}
    return _as_csv(columns, zip(*columns.values(), strict=True))


def inert(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running the text as a formula."""
    text = text.replace("\r", "\n")  # `csv` would not quote it, and it would end the row
    return f"'{text}" if text.lstrip(" ").startswith(_FORMULA_STARTS) else text
