"""Sums and broadcasts between the processes of a run. Threads stand in for the processes."""

import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest
import torch

from katan_agents.parallel.shared_memory import Mailbox, ProcessGroup, shared_memory


def test_calls_in_a_row_do_not_overwrite_what_a_slow_process_has_yet_to_read(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    together, arrivals = threading.Barrier(3, timeout=60), threading.Semaphore(0)

    def quick():
        arrivals.release()
        together.wait()

    def slow():  # it goes on only once the others have written for their next call
        together.wait()
        for _ in range(2):
            assert arrivals.acquire(timeout=60)

    with shared_memory(3, 8 * 5) as handle:
        groups = [ProcessGroup(rank, 3, handle, quick if rank else slow) for rank in range(3)]
    assert not list(tmp_path.iterdir())

    def work(group):
        vectors = [torch.full((5,), 10**k * (1 + group.rank), dtype=torch.float64) for k in (0, 1)]
        weights = [torch.full((2, 1), float(group.rank)), torch.full((3,), float(group.rank))]
        for _ in range(0 if group.rank else 2):
            assert arrivals.acquire(timeout=60)
        for vector in vectors:
            group.all_reduce(vector)
        group.broadcast(weights, [2, 1], vectors[0])
        group.broadcast(weights[:1], [1], vectors[0])
        if group.rank:
            arrivals.release()
        return [each.unique().tolist() for each in (*vectors, *weights)]

    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(work, groups)) == [[[6], [60], [2], [1]]] * 3
    assert [groups[rank].count_step() for rank in (0, 0, 2)] == [1 / 3, 2 / 3, 1]


def test_a_group_of_one_changes_nothing():
    with shared_memory(1, 100) as handle:
        group, vector = ProcessGroup(handle=handle), torch.ones(3)
    group.all_reduce(vector)
    assert vector.tolist() == [1, 1, 1] and [group.count_step(), group.count_step()] == [1, 2]


def test_a_full_disk_is_named_with_its_place(tmp_path, monkeypatch):
    resource = pytest.importorskip("resource")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, limits[1]))
    try:
        with pytest.raises(OSError, match="share memory") as caught, shared_memory(2, 10**6):
            pass
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert caught.value.filename == str(tmp_path) and not list(tmp_path.iterdir())


@pytest.mark.parametrize(("count", "room", "posted"), [(2, 4096, 3), (2, 1000, 2), (1, 4096, 0)])
def test_mail_outlasts_the_next_post_whatever_finds_room(count, room, posted):
    with shared_memory(count, room) as handle:
        sender, receiver = Mailbox(count - 1, count, handle), Mailbox(count - 1, count, handle)
    sent = [[np.arange(size) + turn for size in (3, 200, 50)] for turn in range(3)]
    parcel = sender.post(sent[0])
    assert len(parcel[1]) == posted
    assert (parcel[0] is sent[0]) == (count == 1)
    for earlier, later in pairwise(sent):
        opened, parcel = receiver.open(parcel), sender.post(later)
        np.testing.assert_equal(opened, earlier)
