import runpy

import pytest
from helpers import ROOT

CHECK = ROOT.parent / "shared" / "reference" / "check.py"


@pytest.mark.slow
@pytest.mark.skipif(not CHECK.exists(), reason="the reference games are not beside this checkout")
def test_the_reference_games_and_cases_replay(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", [str(CHECK)])
    status, report = runpy.run_path(str(CHECK))["main"](), capsys.readouterr().out
    assert status == 0, report
    assert report.endswith(" passed, 0 failed\n")
