import re

import psutil
import pytest

from katan_agents.parallel.cluster import import_ray

pytest.importorskip("tree", reason="the rllib extra is not installed")
ray = import_ray(address="")  # on loopback, before another library's tests import it


def test_the_rllib_example_trains_on_a_ray_without_its_dashboard(run_example, monkeypatch):
    commands, shutdown = [], ray.shutdown

    def look_and_shut_down():
        assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
        children = psutil.Process().children(recursive=True)
        alive = [child for child in children if child.status() != psutil.STATUS_ZOMBIE]
        commands.extend(child.cmdline()[:3] for child in alive)
        shutdown()

    monkeypatch.setattr(ray, "shutdown", look_and_shut_down)
    try:
        printed, _ = run_example("rllib_self_play.py", 1)
    finally:
        shutdown()
    assert re.search(r"iteration 0: loss -?\d+\.\d+, \d+ decisions", printed)
    words = [word for command in commands for word in command]
    assert any(word.endswith("raylet") for word in words)
    assert not any(word.endswith("dashboard.py") for word in words)
