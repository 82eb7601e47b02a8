"""Install the package as a user would, outside the checkout, and use it.

Each supported Python that can be found gets a built wheel; the first also gets the committed tree
from a git URL, with the train extra. From Python 3.12 on, the alphabeta tests run as well.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import urllib.request
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VERSIONS = ("3.11", "3.12", "3.13")
TORCH = "torch==2.13.0"


def run(*command: object, status: int = 0) -> "subprocess.CompletedProcess[str]":
    result = subprocess.run([*map(str, command)], capture_output=True, text=True)
    if result.returncode != status:
        sys.exit(f"{command} exited with {result.returncode}:\n{result.stdout}\n{result.stderr}")
    return result


def find_python(version: str) -> Path | None:
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    found = [*pyenv.glob(f"versions/{version}.*/bin/python"), shutil.which(f"python{version}")]
    return Path(found[0]) if found[0] else None


def build_wheel(folder: Path) -> Path:
    ignore = shutil.ignore_patterns(".*", "runs", "build")
    source = shutil.copytree(ROOT, folder / "source", ignore=ignore)
    run(sys.executable, "-m", "build", "--outdir", folder / "dist", source)
    (wheel,) = folder.glob("dist/*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    tops = {name.partition("/")[0] for name in names if ".dist-info" not in name}
    assert tops == {"katan_env", "katan_agents"}, tops
    assert {f"{top}/py.typed" for top in tops} <= set(names)
    modules = [path for top in ("katan_env", "agents") for path in (ROOT / top).rglob("*.py")]
    assert len(modules) == sum(name.endswith(".py") for name in names), "a package is not listed"
    return wheel


def make_read_only(environment: Path) -> list[Path]:
    """Root writes anywhere, so a file also takes the place of each folder that Numba would use."""
    packages = list(environment.glob("lib/*/site-packages/katan_[ea]*[vs]"))
    folders = [file.parent for package in packages for file in package.rglob("__init__.py")]
    for folder in folders:
        shutil.rmtree(folder / "__pycache__", ignore_errors=True)
        (folder / "__pycache__").touch()
        folder.chmod(0o555)
    return folders


def check_evaluate(katan: Path, copies: int) -> None:
    """Several at once, so that they all compile into one empty cache."""
    command = [str(katan), "evaluate", "champion", "--games", "8", "--json"]
    processes = [
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        for _ in range(copies)
    ]
    outputs = {process.communicate()[0] for process in processes}
    again = run(*command)
    assert outputs == {again.stdout.encode()}
    assert json.loads(again.stdout)["games"] == 8
    assert "compiling" not in again.stderr


def check_play(katan: Path) -> None:
    with subprocess.Popen(
        [katan, "play", "--no-browser"], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            address = server.stdout.readline().strip() if server.stdout else ""
            fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
            assert b"play.js" in fetch(address).read()
            assert b"function" in fetch(f"{address}static/play.js").read()
            assert json.load(fetch(f"{address}api/state"))["phase"] == "setup"
        finally:
            server.terminate()


def check_wheel(python: Path, wheel: Path, environment: Path, copies: int) -> None:
    run(python, "-m", "venv", environment)
    pip, katan = environment / "bin" / "pip", environment / "bin" / "katan"
    run(pip, "install", "--no-compile", wheel)
    for command, extra in (("train", "train"), ("play", "web")):
        assert f'pip install ".[{extra}]"' in run(katan, command, status=2).stderr
    run(pip, "install", "--no-compile", f"{wheel}[web,alphabeta]", "pytest", "pytest-xdist")
    folders = make_read_only(environment)
    try:
        run(environment / "bin" / "python", "-c", "import katan_env")
        check_evaluate(katan, copies)
        check_play(katan)
        tests = run(
            environment / "bin" / "pytest",
            "-q",
            "-n0",
            "-p",
            "no:cacheprovider",
            ROOT / "tests" / "test_agents" / "evaluation" / "test_alphabeta.py",
        )
        print("  alphabeta tests:", tests.stdout.splitlines()[-1])
    finally:
        for folder in folders:
            folder.chmod(0o755)


def check_git(python: Path, environment: Path) -> None:
    run(python, "-m", "venv", environment)
    pip, katan = environment / "bin" / "pip", environment / "bin" / "katan"
    run(pip, "install", "--no-compile", TORCH)
    run(pip, "install", "--no-compile", f"katan-env[train,web] @ git+file://localhost{ROOT}")
    run(katan, "train", "--minutes", "0.05", "--evaluations", "1", "--out", "run")
    assert json.loads(run(katan, "evaluate", "run", "--games", "8", "--json").stdout)["games"] == 8
    check_evaluate(katan, 1)
    check_play(katan)


def main() -> None:
    pythons = {version: find_python(version) for version in sys.argv[1:] or VERSIONS}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.chdir(folder)
        os.environ["XDG_CACHE_HOME"] = str(folder / "cache")
        os.environ.pop("NUMBA_CACHE_DIR", None)
        wheel, is_first = build_wheel(folder), True
        for version, python in pythons.items():
            print(
                f"Python {version}:",
                "installing" if python else "not found, so skipped",
                flush=True,
            )
            if python:
                check_wheel(python, wheel, folder / version, 3 if is_first else 1)
                if is_first:
                    check_git(python, folder / "from-git")
                is_first = False
        os.chdir(ROOT)
    print("The installed package works.")


if __name__ == "__main__":
    main()
