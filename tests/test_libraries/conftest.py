import runpy
import sys

import pytest
from helpers import ROOT


@pytest.fixture
def run_example(monkeypatch, capsys):
    """Runs an example, and returns what it printed and its variables."""

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        (path,) = (ROOT / "examples").rglob(name)
        variables = runpy.run_path(str(path), run_name="__main__")
        return capsys.readouterr().out, variables

    return run
