"""Rollouts and tournaments on a real Ray cluster of two nodes, on loopback."""

import signal
import socket
import sys

import own_code
import psutil
import pytest
from helpers import ROOT, SHORT_RUN, TINY, logged, training_process, wait_for_rollouts

import katan_agents
from katan_agents import TrainConfig
from katan_agents.networks.checkpoint import read_checkpoint
from katan_agents.parallel.cluster import import_ray, without_dashboard
from katan_env import KatanError

try:
    ray = import_ray(address="")  # on loopback, without usage reports
except ImportError:
    pytest.skip("the ray extra is not installed", allow_module_level=True)
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="Ray runs clusters on Linux only"),
]
NODE = {"num_cpus": 1, "object_store_memory": 100 * 2**20, "node_ip_address": "127.0.0.1"}


@pytest.fixture(scope="module")
def cluster():
    from ray.cluster_utils import Cluster

    with without_dashboard():
        cluster = Cluster(initialize_head=True, head_node_args={**NODE, "include_dashboard": False})
    assert "dashboard" not in cluster.head_node.all_processes
    cluster.add_node(**NODE)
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
    arguments = ["--config", tmp_path / "settings.toml", "--out", run, "--workers", 2, "--overlap"]
    with training_process(*arguments, "--ray-address", cluster.address) as process:
        wait_for_rollouts(run, 3, process)
        (first,), (second,) = workers_by_node(cluster)
        second.kill()
        wait_for_rollouts(run, len(logged(run)) + 5, process)
        (survivor,), (replacement,) = workers_by_node(cluster)
        assert (survivor, replacement != second) == (first, True)
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 128 + signal.SIGTERM
    assert read_checkpoint(run).info["rollouts"] == len(logged(run))


def test_a_tournament_does_not_depend_on_the_number_of_workers(cluster, monkeypatch):
    monkeypatch.chdir(ROOT / "examples/players")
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


def test_workers_train_a_users_network_and_reward_as_this_process_does(cluster, tmp_path):
    own = {"network": own_code.Recalling, "reward": own_code.cards_pay, "steps": 1000}
    places = {"threads": {}, "ray": {"workers": 1, "ray_address": cluster.address}}
    runs = [
        katan_agents.train(tmp_path / name, TrainConfig(**SHORT_RUN | own | place), progress=False)
        for name, place in places.items()
    ]
    assert read_checkpoint(runs[0]).info["sha256"] == read_checkpoint(runs[1]).info["sha256"]


def test_a_wait_for_cores_is_shown_and_has_an_end(cluster, capsys):
    with pytest.raises(KatanError, match=r"after 2.5 seconds, . of 3 workers .* has 2 in all"):
        katan_agents.evaluate("greedy", workers=3, ray_address=cluster.address, ray_wait=2.5)
    assert "waiting up to" in capsys.readouterr().err
    assert not ray.is_initialized()


def test_a_cluster_that_grows_when_asked_is_waited_for(cluster, monkeypatch):
    def failing(seen):
        if next(decisions) == last:
            raise RuntimeError("worn out")
        return greedy(seen)

    def scale_up():
        """As an autoscaler does, once the actors have taken every core."""
        if not added and not ray.available_resources().get("CPU"):
            added.append(cluster.add_node(**NODE))
        return cluster_resources()

    greedy, decisions, last = katan_agents.load("greedy", 0), iter(range(10**6)), -1
    settings = {"games": 48, "offers_per_turn": 0, "points_to_win": 4}
    whole = katan_agents.evaluate("greedy", failing, **settings)
    decisions, last = iter(range(10**6)), whole.agents[1].decisions * 3 // 4
    added, cluster_resources = [], ray.cluster_resources
    monkeypatch.setattr(ray, "cluster_resources", scale_up)  # it is asked during the wait
    settings |= {"workers": 3, "ray_address": cluster.address, "ray_wait": 200}
    with pytest.raises(KatanError, match=r"failing failed in game \d+ .* worn out") as stop:
        katan_agents.evaluate("greedy", failing, **settings)
    cluster.remove_node(*added)
    assert 0 < stop.value.report.games < 48


@pytest.mark.parametrize("address", ["", "local"])
def test_no_local_ray_starts_if_its_dashboard_cannot_be_kept_off(address, monkeypatch):
    monkeypatch.delattr("ray._private.node.Node.start_api_server")
    monkeypatch.setattr(ray, "init", lambda *_, **__: pytest.fail("Ray was started"))
    with pytest.raises(KatanError, match="will not start a local Ray: this version has no"):
        katan_agents.evaluate("greedy", workers=1, ray_address=address)


def test_a_cluster_that_is_not_there_is_reported_at_once():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(KatanError, match="cannot join the Ray cluster"):
            katan_agents.evaluate(
                "greedy", workers=1, ray_address=f"127.0.0.1:{unused.getsockname()[1]}"
            )
