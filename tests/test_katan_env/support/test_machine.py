import builtins
import io
import os
from types import SimpleNamespace

import psutil
import pytest

from katan_env.support import machine
from katan_env.support.machine import usable_cores

V1 = {"cpu/cpu.cfs_quota_us": "300000\n", "cpu/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("cgroup", "cores"),
    [
        ({}, 16),
        ({"cpu.max": "max 100000\n"}, 16),
        ({"cpu.max": "400000 100000\n"}, 4),
        ({"cpu.max": "50000 100000\n"}, 1),
        (V1, 3),
    ],
)
def test_a_containers_quota_and_the_affinity_limit_the_cores(monkeypatch, cgroup, cores):
    usable_cores()  # imports what it needs while `open` still works
    texts = {f"/sys/fs/cgroup/{name}": text for name, text in cgroup.items()}
    with monkeypatch.context() as patch:
        patch.setattr(os, "cpu_count", lambda: 48)
        patch.setattr(os, "sched_getaffinity", lambda _: set(range(16)), raising=False)
        patch.setattr(os.path, "exists", texts.__contains__)
        patch.setattr(builtins, "open", lambda path: io.StringIO(texts[path]))
        found = usable_cores()
    assert found == cores


def version_2(folder, limit, used, stat=""):
    files = {"memory.max": limit, "memory.current": used, "memory.stat": stat}
    return {f"./{folder}/{name}": text for name, text in files.items()}


def version_1(folder, limit, used, stat=""):
    files = {"memory.limit_in_bytes": limit, "memory.usage_in_bytes": used, "memory.stat": stat}
    return {f"memory/{folder}/{name}": text for name, text in files.items()}


@pytest.mark.parametrize(
    ("own", "files", "memory"),
    [
        (None, {}, (500, 400)),
        ("0::/", version_2("", "max", 7), (500, 400)),
        ("0::/", version_2("", 20, 15, "anon 6\nactive_file 4\ninactive_file 5"), (20, 14)),
        ("0::/", version_2("", 450, 10), (450, 400)),
        (
            "0::/slurm/job/step",
            version_2("slurm/job/step", "max", 1)
            | version_2("slurm/job", 30, 2)
            | version_2("slurm", 90, 80)
            | version_2("slurm/other", 1, 0),
            (30, 10),
        ),
        (
            "5:cpu,cpuacct:/other\n4:memory:/slurm/job/step\n0::/",
            version_1("slurm/job/step", 2**63 - 4096, 1)
            | version_1("slurm/job", 30, 12, "inactive_file 0\ntotal_inactive_file 10")
            | version_1("other", 1, 0),
            (30, 28),
        ),
        ("4:memory:/docker/not-visible-inside", version_1("", 20, 5), (20, 15)),
    ],
)
def test_the_cgroups_around_a_process_limit_its_memory(tmp_path, monkeypatch, own, files, memory):
    for name, text in (files | ({"own": own} if own else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n" if text != "" else "")
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=500, available=400))
    assert machine.usable_memory() == memory
