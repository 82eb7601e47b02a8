"""Rollouts and tournaments on a real Ray cluster of two nodes, on loopback."""

import os
import signal
import sys

import psutil
import pytest
from helpers import ROOT, TINY, logged, training_process, wait_for_rollouts

import katan_agents
from katan_agents import TrainConfig
from katan_agents.network.checkpoint import load_checkpoint
from katan_env import KatanError

os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # on any system, this keeps Ray to loopback
ray = pytest.importorskip("ray")
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Ray runs clusters on Linux only")


@pytest.fixture(scope="module")
def cluster():
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "object_store_memory": 100 * 2**20, "node_ip_address": "127.0.0.1"}
    cluster = Cluster(initialize_head=True, head_node_args={**node, "include_dashboard": False})
    cluster.add_node(**node)
    assert cluster.address.startswith("127.0.0.1:")
    yield cluster
    cluster.shutdown()


def workers_by_node(cluster):
    raylets = [node.all_processes["raylet"][0].process.pid for node in cluster.list_all_nodes()]
    found = []
    for raylet in map(psutil.Process, raylets):
        alive = [each for each in raylet.children() if each.status() != psutil.STATUS_ZOMBIE]
        found.append([each for each in alive if "_Host" in " ".join(each.cmdline())])
    return found


def test_a_run_goes_on_when_a_worker_is_killed(cluster, tmp_path):
    run = tmp_path / "run"
    (tmp_path / "settings.toml").write_text(TrainConfig(**{**TINY, "steps": 10**9}).to_toml())
    arguments = ["--config", tmp_path / "settings.toml", "--out", run, "--workers", 2]
    with training_process(*arguments, "--ray-address", cluster.address) as process:
        wait_for_rollouts(run, 3, process)
        (first,), (second,) = workers_by_node(cluster)
        second.kill()
        wait_for_rollouts(run, len(logged(run)) + 5, process)
        (survivor,), (replacement,) = workers_by_node(cluster)
        assert (survivor, replacement != second) == (first, True)
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 128 + signal.SIGTERM
    assert load_checkpoint(run).info["rollouts"] == len(logged(run))


def test_a_tournament_does_not_depend_on_the_number_of_workers(cluster, monkeypatch):
    monkeypatch.chdir(ROOT / "examples")
    agents = ["greedy", "champion", "random", "custom_bot:Builder"]
    settings = {"games": 100, "offers_per_turn": 1, "points_to_win": 4}
    alone = katan_agents.tournament(agents, **settings)
    for workers in (1, 2):
        assert (
            katan_agents.tournament(
                agents, workers=workers, ray_address=cluster.address, **settings
            )
            == alone
        )


def test_too_many_workers_are_refused_and_not_waited_for(cluster):
    with pytest.raises(KatanError, match="the cluster has 2"):
        katan_agents.evaluate("greedy", workers=3, ray_address=cluster.address)
    assert not ray.is_initialized()
