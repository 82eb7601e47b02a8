import os
import sys

import pytest
from helpers import run_python

from katan_env.jit import cache_key

KERNEL = """
from katan_env.jit.compiler import kernel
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


@pytest.mark.parametrize(
    ("statement", "callee"),
    [
        ("import sample.callee", "sample.callee"),
        ("import os, sample.callee as other", "sample.callee"),
        ("from sample import callee", "sample.callee"),
        ("from . import (\n    callee,  # (why)\n)", "sample.callee"),
        ("try:\n    from .callee import ANSWER\nexcept ImportError:\n    pass", "sample.callee"),
        ("from katan_agents.callee import ANSWER", "katan_agents.callee"),
        ("import callee", "callee"),
        ("import os\n\n\ndef early():\n    pass\n\n\nimport callee", "callee"),
        ("import callee\nTEXT = '''\n\n\ndef quoted'''", "callee"),
    ],
)
def test_the_cache_key_follows_every_form_of_import(tmp_path, monkeypatch, statement, callee):
    for name, file in (("sample.kernels", "kernels.py"), (callee, "callee.py")):
        module = type(sys)(name)
        module.__file__, module.__package__ = str(tmp_path / file), name.rpartition(".")[0]
        monkeypatch.setitem(sys.modules, name, module)
    (tmp_path / "kernels.py").write_text(statement)

    def digest(answer):
        (tmp_path / "callee.py").write_text(f"ANSWER = {answer}")
        cache_key._source_and_imports.cache_clear()
        return cache_key.source_digest.__wrapped__("sample.kernels")

    assert digest(1) == digest(1) != digest(2)
