"""The decorators, also under a Numba whose private parts have changed."""

import os

import numba
import numpy as np
import pytest
from helpers import run_python

from katan_env.jit import compiler, pipeline
from katan_env.jit.compiler import compiled

KERNELS = """
from katan_env.jit.compiler import compiled, kernel
from constants import ANSWER

@compiled
def inner():
    return ANSWER

@compiled
def outer():
    return inner()

@kernel
def answer():
    return outer()
"""
# Loads katan_env.jit without the rest of the package, which halves the time.
SCRIPT = """
import importlib.util, sys
sys.modules["katan_env"] = importlib.util.module_from_spec(importlib.util.find_spec("katan_env"))
from numba.core import caching, codegen
{change}
from kernels import answer
print(answer())
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "kernels.py").write_text(KERNELS)

    def run(answer, change="", **variables):
        (tmp_path / "constants.py").write_text(f"ANSWER = {answer}")
        environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache"), **variables}
        return run_python("-Bc", SCRIPT.format(change=change), cwd=tmp_path, env=environment)

    return run


def test_a_kernel_is_never_stale_when_numba_names_its_cache_files_another_way(run):
    change = "caching.CacheImpl.filename_base = 'one-name-for-all'"
    for answer in (1, 2):
        result = run(answer, change)
        assert result.stdout == f"{answer}\n"
        assert "every start compiles, because Numba" in result.stderr


def test_a_kernel_still_compiles_when_the_classes_that_we_extend_have_changed(run):
    change = "del caching.CompileResultCacheImpl, codegen.JITCodeLibrary"
    result = run(3, change)
    assert result.stdout == "3\n"
    assert "every start compiles, because Numba" in result.stderr
    assert "twice as long, because Numba" in result.stderr


def test_the_quick_way_to_compile_is_given_up_when_its_trial_fails(monkeypatch, capsys):
    monkeypatch.setattr(pipeline._CalleeLibrary, "add_llvm_module", lambda self: None)
    assert not compiler._has_pipeline.__wrapped__()
    assert "twice as long, because Numba" in capsys.readouterr().err


def test_each_cpu_has_cache_files_of_its_own(run, tmp_path):
    assert run(1).stdout == run(1, NUMBA_CPU_NAME="generic").stdout == "1\n"
    names = [path.name for path in tmp_path.rglob("*.nbc")]
    assert sorted("-generic-" in name for name in names) == [False, True]
    assert not any(name.endswith(".2.nbc") for name in names)


def test_without_the_jit_the_engine_says_that_it_cannot_run():
    environment = {**os.environ, "NUMBA_DISABLE_JIT": "1"}
    result = run_python("-m", "katan_agents", "evaluate", "greedy", env=environment)
    assert result.returncode == 2
    assert "unset NUMBA_DISABLE_JIT" in result.stderr
    assert "Traceback" not in result.stderr


@compiled
def doubled(number: int) -> int:
    return max(number, 0) * 2


@compiled
def both_doubled(narrow, wide):
    return doubled(narrow[0]) + doubled(wide[0])


def test_a_callee_is_compiled_once_for_all_kinds_of_integer_and_any_caller():
    assert compiler._has_pipeline()
    plain = numba.njit(lambda narrow, wide: both_doubled(narrow, wide))
    assert plain(np.array([100], np.int8), np.array([2**40])) == 200 + 2**41
    assert sum(function is doubled for function, _ in pipeline.CalleeCompiler._results) == 1
