"""Rollouts and tournaments on a real Ray cluster of two nodes, on loopback."""

import signal
import socket
import sys

import psutil
import pytest
from helpers import ROOT, TINY, logged, training_process, wait_for_rollouts

import katan_agents
from katan_agents import TrainConfig
from katan_agents.cluster import import_ray, without_dashboard
from katan_agents.networks.checkpoint import load_checkpoint
from katan_env import KatanError

try:
    ray = import_ray(address="")  # on loopback, without usage reports
except ImportError:
    pytest.skip("the ray extra is not installed", allow_module_level=True)
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Ray runs clusters on Linux only")


@pytest.fixture(scope="module")
def cluster():
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "object_store_memory": 100 * 2**20, "node_ip_address": "127.0.0.1"}
    with without_dashboard():
        cluster = Cluster(initialize_head=True, head_node_args={**node, "include_dashboard": False})
    assert "dashboard" not in cluster.head_node.all_processes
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


def test_a_cluster_that_is_not_there_is_reported_at_once():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(KatanError, match="cannot join the Ray cluster"):
            katan_agents.evaluate(
                "greedy", workers=1, ray_address=f"127.0.0.1:{unused.getsockname()[1]}"
            )
