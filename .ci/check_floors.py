"""Install every direct dependency at its floor, all at once, and use each of them.

    python .ci/check_floors.py FOLDER

FOLDER becomes the virtual environment.
"""

import json
import os
import re
import sys
import tomllib
from pathlib import Path

from check_install import ROOT, TORCH, check_play, run

TEST_TOOLS = ("httpx", "hypothesis", "pytest", "pytest-xdist")
# The tests that lean most on a library's details.
TESTS = (
    "test_katan_env/support",
    "test_katan_env/records",
    "test_katan_env/render",
    "test_agents/evaluation",
    "test_agents/web/test_server.py",
    "test_stored_formats.py",
    "test_libraries",
)
RLLIB_TESTS = "tests/test_libraries/test_with_rllib.py"


def floors() -> list[str]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = [each for name, each in project["optional-dependencies"].items() if name != "dev"]
    pins = set()
    for group in (project["dependencies"], *extras):
        for requirement in group:
            pin = re.sub(r"^([^;]*?)>=", r"\1==", requirement)
            if "==" not in pin.partition(";")[0]:
                sys.exit(f"{requirement} has no floor")
            pins.add(pin)
    return sorted(pins)


def play_draw_and_evaluate(katan: Path) -> None:
    check_play(katan)
    run(katan, "train", "--minutes", "0.05", "--evaluations", "1", "--out", "run")
    report = run(katan, "evaluate", "run", "--games", "8", "--record-to", "games", "--json")
    assert json.loads(report.stdout)["games"] == 8
    assert "greedy" in run(katan, "tournament", "champion", "greedy", "--games", "48").stdout
    run(katan, "draw", min(Path("games").glob("*.katan")), "--out", "game.png")
    for picture in ("game.png", *Path("run").glob("*.png")):
        assert Path(picture).read_bytes().startswith(b"\x89PNG")


def main() -> None:
    environment = Path(sys.argv[1]).resolve()
    programs = environment / "bin"
    run(sys.executable, "-m", "venv", environment)
    run(programs / "pip", "install", "--no-compile", TORCH, "uv")
    run(programs / "uv", "pip", "install", "-p", environment, *floors(), *TEST_TOOLS, "-e", ROOT)
    os.chdir(environment)
    os.environ["NUMBA_CACHE_DIR"] = str(environment / "compiled")
    play_draw_and_evaluate(programs / "katan")
    os.chdir(ROOT)
    tests = [*(f"tests/{each}" for each in TESTS), f"--ignore={RLLIB_TESTS}"]
    result = run(programs / "pytest", "-q", "-n0", "-p", "no:cacheprovider", *tests)
    print("At the floors:", result.stdout.splitlines()[-1])


if __name__ == "__main__":
    main()
