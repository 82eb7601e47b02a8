"""Run the tutorial notebook as it stands, and see that it draws, learns and plays its match."""

import csv
import sys
import tempfile
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).resolve().parent.parent / "examples" / "tutorial.ipynb"


def main() -> None:
    notebook, started = nbformat.read(NOTEBOOK, as_version=4), time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        NotebookClient(notebook, timeout=900, resources={"metadata": {"path": folder}}).execute()
        (log,) = Path(folder).glob("runs/*/progress.csv")
        rows = list(csv.DictReader(log.read_text().splitlines()))
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    kinds = [kind for output in outputs for kind in output.get("data", ())]
    assert (kinds.count("image/svg+xml"), kinds.count("image/png")) == (2, 1), kinds
    printed = "".join(output.text for output in outputs if output.get("name") == "stdout")
    assert "95% interval" in printed
    turns = [float(row["rollout/turns"]) for row in rows if row["rollout/turns"]]
    assert turns[-1] < 0.75 * max(turns), "its games got no shorter, so it did not learn"
    print(printed, f"It took {time.perf_counter() - started:.0f} s.", sep="\n")
    if len(sys.argv) > 1:  # where to save it with its outputs, to look at
        nbformat.write(notebook, sys.argv[1])


if __name__ == "__main__":
    main()
