"""The decorators, also under a Numba whose private parts have changed."""

import errno
import os

import numba
import numpy as np
import pytest
from helpers import run_python

from katan_env.jit import cache, compiler, pipeline, plain_cache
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


@pytest.mark.slow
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


@pytest.mark.slow
def test_each_cpu_has_cache_files_of_its_own(run, tmp_path):
    assert run(1).stdout == run(1, NUMBA_CPU_NAME="generic").stdout == "1\n"
    names = [path.name for path in tmp_path.rglob("*.nbc")]
    assert sorted("-generic-" in name for name in names) == [False, True]
    assert not any(name.endswith(".2.nbc") for name in names)


@pytest.mark.slow
def test_plain_numba_runs_without_the_private_parts_and_is_never_stale(run):
    change = """
for name in ("cache", "pipeline"):
    sys.modules["katan_env.jit." + name] = None
import atexit
atexit.register(lambda: print(len(answer.stats.cache_hits)))
"""
    assert run(1).stdout == "1\n"  # this one is compiled in our own way, and must not be loaded
    results = [run(answer, change, KATAN_PLAIN_NUMBA="1") for answer in (1, 1, 2)]
    assert [each.stdout.split() for each in results] == [["1", "0"], ["1", "1"], ["2", "0"]]
    assert not any("has changed" in each.stderr for each in results)


def seven():
    return 7


@pytest.fixture
def cache_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return tmp_path


def plain_kernel(function):
    plain_cache._empty_if_damaged.cache_clear()  # as in a new process
    return plain_cache.cached_kernel(function, {})


def is_loaded(decorator):
    fresh = decorator(seven)
    assert fresh() == 7
    return bool(fresh.stats.cache_hits)


def test_plain_numba_caches_nothing_where_it_cannot_choose_the_folder(cache_folder, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_LOCATOR_CLASSES", "InTreeCacheLocator")
    assert [is_loaded(plain_kernel) for _ in range(2)] == [False, False]
    assert str(cache_folder) == numba.config.CACHE_DIR


DAMAGE = {
    "emptied": lambda data: b"",
    "cut off": lambda data: data[: len(data) // 2],
    "one byte short": lambda data: data[:-1],
    "zeroed": lambda data: bytes(len(data)),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("suffix", ["nbc", "nbi"])
@pytest.mark.parametrize("decorator", [compiler.kernel, plain_kernel])
def test_a_damaged_cache_file_is_made_again(cache_folder, decorator, suffix, damage):
    assert not is_loaded(decorator)
    (file,) = cache_folder.rglob(f"*.{suffix}")
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert [is_loaded(decorator) for _ in range(2)] == [False, True]


def test_cached_code_with_one_wrong_bit_is_made_again(cache_folder):
    assert not is_loaded(compiler.kernel)
    (file,) = cache_folder.rglob("*.nbc")
    data = bytearray(file.read_bytes())
    data[len(data) // 4] ^= 1
    file.write_bytes(data)
    assert [is_loaded(compiler.kernel) for _ in range(2)] == [False, True]


def test_a_damaged_index_on_a_full_disk_stops_no_kernel(cache_folder, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    assert not is_loaded(compiler.kernel)
    (index,) = cache_folder.rglob("*.nbi")
    index.write_bytes(b"")
    monkeypatch.setattr(cache._Cache, "flush", fail)
    assert not is_loaded(compiler.kernel)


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
