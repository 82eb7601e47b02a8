"""Every extra installs from wheels alone, on each system and Python that the README names.

uv works out what pip would install there, without installing it.
"""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent / "pyproject.toml"
SYSTEMS = (
    "x86_64-manylinux_2_28",
    "aarch64-manylinux_2_28",
    "aarch64-apple-darwin",
    "x86_64-pc-windows-msvc",
)
PYTHONS = ("3.11", "3.12", "3.13", "3.14")
OLDEST_MACOS = "14.0"


def problem(system: str, python: str) -> str:
    """If all the extras install together, each does alone."""
    target = ["--python-platform", system, "--python-version", python, "--only-binary", ":all:"]
    result = subprocess.run(
        [sys.executable, "-m", "uv", "pip", "compile", "-q", PROJECT, "--all-extras", *target],
        env=os.environ | {"MACOSX_DEPLOYMENT_TARGET": OLDEST_MACOS},
        capture_output=True,
        text=True,
    )
    return f"On {system}, Python {python}:\n{result.stderr}" * bool(result.returncode)


def main() -> None:
    cases = list(product(SYSTEMS, PYTHONS))
    with ThreadPoolExecutor(len(cases)) as pool:  # they mostly wait for the index
        problems = list(filter(None, pool.map(lambda case: problem(*case), cases)))
    if problems:
        sys.exit("\n".join(problems))
    print(f"Every extra has wheels, for {len(SYSTEMS)} systems and {len(PYTHONS)} Pythons.")


if __name__ == "__main__":
    main()
