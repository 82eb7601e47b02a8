import os

from helpers import run_python

KERNEL = """
from katan_env.engine.compiler import kernel
from .constants import ANSWER

@kernel
def answer():
    return ANSWER
"""


def test_the_cache_says_when_it_compiles_and_notices_a_change_in_another_file(tmp_path):
    package = tmp_path / "sample"
    package.mkdir()
    (package / "kernels.py").write_text(KERNEL)
    (package / "__pycache__").write_text("a file, so that even root cannot cache here")
    environment = {**os.environ, "XDG_CACHE_HOME": str(tmp_path / "cache"), "NUMBA_CACHE_DIR": ""}

    def run(answer):
        (package / "constants.py").write_text(f"ANSWER = {answer}")
        result = run_python(
            "-c",
            "from sample.kernels import answer; print(answer())",
            cwd=tmp_path,
            env=environment,
        )
        return int(result.stdout), "compiling" in result.stderr

    assert [run(answer) for answer in (1, 1, 2)] == [(1, True), (1, False), (2, True)]
