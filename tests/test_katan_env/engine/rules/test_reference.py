import pytest
from helpers import ROOT, run_python

CHECK = ROOT.parent / "shared" / "reference" / "check.py"


@pytest.mark.skipif(not CHECK.exists(), reason="the reference games are not beside this checkout")
def test_the_reference_games_and_cases_replay():
    result = run_python(CHECK)
    assert result.returncode == 0, result.stdout
    assert result.stdout.endswith(" passed, 0 failed\n")
