import builtins
import io
import os

import pytest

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
