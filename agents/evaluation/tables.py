"""Rows as an aligned table, or as CSV."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from katan_env.support.checks import seed_as_text

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\n")


def as_table(rows: Sequence[Mapping[str, str]]) -> str:
    from tabulate import tabulate  # slow to import, and of no use to a process that only plays

    alignment = ["left", *["right"] * (len(rows[0]) - 1)]
    return tabulate(rows, "keys", tablefmt="plain", colalign=alignment, disable_numparse=True)


def as_csv(heads: Iterable[str], rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(heads)
    writer.writerows([_inert(c) if isinstance(c, str) else c for c in row] for row in rows)
    return text.getvalue()


def results_as_csv(results: Mapping[str, Sequence[Any]]) -> str:
    columns = {**results, "seed": list(map(seed_as_text, results["seed"]))}
    return as_csv(columns, zip(*columns.values(), strict=True))


def _inert(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running the text as a formula."""
    text = text.replace("\r", "\n")  # `csv` would not quote it, and it would end the row
    return f"'{text}" if text.lstrip(" ").startswith(_FORMULA_STARTS) else text
