"""Playing and learning away from the CPU, in bfloat16, compiled and exported."""

import os
import shutil
from collections import Counter
from contextlib import closing
from dataclasses import replace

import numpy as np
import own_code
import pytest
import torch
from helpers import SHORT_RUN, logged
from torch.utils._python_dispatch import TorchDispatchMode

import katan_agents
from katan_agents import TrainConfig
from katan_agents.networks import choices, devices
from katan_agents.networks import rows as packed
from katan_agents.networks.agent import Computing
from katan_agents.networks.board import BoardNetwork
from katan_agents.networks.checkpoint import read_checkpoint
from katan_agents.networks.torch_agent import TorchPolicy
from katan_agents.training import preparation
from katan_agents.training.learner import Update
from katan_agents.training.preparation import make_policy, prepare
from katan_agents.training.samples import Samples
from katan_agents.training.workers import WorkerGroup, rehearsed
from katan_env import GameBatch
from katan_env.internal.games import arrays_of

SMALL_BOARD = {"corner_width": 4, "width": 16}


def played_batch(games):
    batch = GameBatch(games, seed=0)
    for _ in range(150):
        batch.step(batch.random_actions())
    return batch


def test_the_kernels_draw_and_differentiate_as_torch_does():
    arrays, rows = arrays_of(played_batch(200)), torch.zeros(200, packed.ROW.itemsize).char()
    stream = np.ones(1, np.uint64)
    packed.pack(
        arrays.views, arrays.masks, arrays.houses, np.arange(200), stream, packed.as_records(rows)
    )
    logits = (
        3 * torch.randn(200, 374, generator=torch.Generator().manual_seed(0))
    ).requires_grad_()
    for temperature in (0.0, 0.5, 1.0):
        ours, dense = (f(logits, rows, temperature) for f in (choices.draw, choices.draw_densely))
        assert ours[0].equal(dense[0])
        assert ours[1].allclose(dense[1], atol=1e-5)
        assert ours[2].allclose(dense[2], atol=1e-5)
    assert 0.05 < (ours[0] != choices.draw(logits, rows, 0.0)[0]).float().mean() < 0.6
    found = []
    for rate in (choices.evaluate_choices, choices.evaluate_densely):
        log_prob, entropies = rate(logits, rows, ours[0])
        loss = log_prob @ torch.linspace(-1, 1, 200) + 0.3 * entropies.sum()
        found.append([log_prob, entropies, *torch.autograd.grad(loss, logits)])
    for sparse, dense in zip(*found, strict=True):
        assert sparse.allclose(dense, atol=1e-5)
    for draw in (choices.draw, choices.draw_densely):
        assert (draw(logits * torch.nan, rows, 1.0)[0] == choices.NO_CHOICE).all()


class Traffic(TorchDispatchMode):
    """Counts what crosses to and from the meta device, on which any other wait is an error."""

    def __init__(self):
        super().__init__()
        self.copies = Counter()

    def __torch_dispatch__(self, function, types, arguments=(), named=None):
        named, aten = named or {}, torch.ops.aten
        if function is aten._to_copy.default and named.get("device", None):
            source, target = arguments[0].device.type, named["device"].type
            self.copies[source, target] += source != target
            if (source, target) == ("meta", "cpu"):
                return torch.zeros_like(arguments[0], device="cpu")
        elif function is aten.copy_.default:
            target, source = (each.device.type for each in arguments[:2])
            self.copies[source, target] += source != target
        return function(*arguments, **named)


@pytest.mark.parametrize("kind", [BoardNetwork, own_code.Small, own_code.Recalling])
def test_a_step_on_a_device_is_one_copy_each_way_and_no_other_wait(kind):
    batch, games = played_batch(16), np.arange(16)
    actor = TorchPolicy(kind(), 0, Computing("meta")).actor(batch, steps=3)
    for _ in range(2):  # the first may move constants there
        with Traffic() as traffic:
            actor.choose(games, games.copy())
    assert +traffic.copies == {("cpu", "meta"): 1, ("meta", "cpu"): 1}
    assert actor.count == 32


@pytest.mark.parametrize("is_native", [True, False])
@pytest.mark.parametrize(
    ("network", "is_ours"),
    [("scorer-2", True), ("board", True), (own_code.Same, True), (own_code.Small, False)],
)
def test_bfloat16_is_the_default_only_for_our_networks_and_their_subclasses_where_it_is_native(
    monkeypatch, network, is_ours, is_native
):
    monkeypatch.setattr(preparation, "has_bfloat16", lambda _: is_native)
    task = prepare(TrainConfig(network=network), None, None)
    assert make_policy(task.config, task.starts[0], 0, "cpu")._forward.bfloat16 == (
        is_ours and is_native
    )


def test_a_card_that_only_emulates_bfloat16_does_not_have_it(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device", lambda _: torch.no_grad())
    monkeypatch.setattr(
        torch.cuda, "is_bf16_supported", lambda including_emulation=True: including_emulation
    )
    assert not devices.has_bfloat16(torch.device("cuda"))


def test_board_trains_in_bfloat16(tmp_path):
    config = TrainConfig(
        **SHORT_RUN | {"steps": 1}, network="board", network_args=SMALL_BOARD, bfloat16=True
    )
    assert float(logged(katan_agents.train(tmp_path, config))[0]["train/approx_kl"]) < 1e-3


def board_and_inputs():
    torch.manual_seed(0)
    batch = played_batch(6)
    inputs = torch.tensor(batch.observations), torch.tensor(batch.action_masks > 0)
    return BoardNetwork(**SMALL_BOARD).eval(), inputs


@pytest.mark.slow
def test_board_exports_for_any_batch_size_and_to_onnx(tmp_path):
    network, inputs = board_and_inputs()
    batch = {0: torch.export.Dim("batch", min=2)}
    program = torch.export.export(
        network, tuple(x[:4] for x in inputs), dynamic_shapes=(batch, batch)
    )
    wanted = network(*inputs).logits.detach()
    assert program.module()(*inputs).logits.allclose(wanted, atol=1e-5)
    runtime = pytest.importorskip("onnxruntime")
    torch.onnx.export(program, f=tmp_path / "board.onnx", verbose=False)
    session = runtime.InferenceSession(tmp_path / "board.onnx")
    given = {each.name: x.numpy() for each, x in zip(session.get_inputs(), inputs, strict=False)}
    np.testing.assert_allclose(session.run(None, given)[0], wanted, atol=1e-4)


@pytest.mark.skipif(not os.getenv("KATAN_TEST_COMPILE"), reason="it takes minutes")
@pytest.mark.skipif(not shutil.which("c++"), reason="no C++ compiler")
def test_board_trains_compiled(tmp_path):
    config = TrainConfig(
        **SHORT_RUN | {"steps": 1000}, network="board", network_args=SMALL_BOARD, compile=True
    )
    assert 0 < float(logged(katan_agents.train(tmp_path, config))[-1]["train/approx_kl"]) < 0.01


@pytest.mark.slow
def test_a_scorer_learns_on_a_device_from_what_other_processes_played():
    task = prepare(TrainConfig(**SHORT_RUN | {"threads": 2}), None, None)
    task = task._replace(config=replace(task.config, device="cpu:0"))  # not "cpu", so as a GPU is
    with closing(WorkerGroup(task)) as workers:
        workers.await_warm_up()
        workers.start(task := rehearsed(task), {}, 0, shares_steps=False)
        assert len(workers.play(None, 0.0)) == 2
        workers.play_ahead(None, 0.0)
        learner, random = workers.first.learners[0], np.random.default_rng(0)
        parts = [each[0] for each in workers._samples]
        moved = learner.join(parts, random)
        rows = moved.sequences.ravel()
        wanted = Samples.join(parts, random).decisions.take(rows)
        for found, arrays in zip(moved.decisions.take(torch.tensor(rows)), wanted, strict=True):
            np.testing.assert_equal({name: it.numpy() for name, it in found.items()}, arrays)
        (steps,) = workers.learn([Update(2, 0.0, 0.0, is_stale=True)])
    assert np.abs(steps[:, list(task.metrics).index("approx_kl")]).max() < 1e-5


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize(
    "network", ["scorer-2", "board", own_code.Recalling, own_code.EveryLayer, own_code.ConstantLoss]
)
def test_a_run_on_a_gpu_repeats_its_choices_as_it_learns_and_resumes_on_a_cpu(tmp_path, network):
    settings = {"device": "cuda", "learning_rate": 1e-9, "evaluations": 1, "points_to_win": 4}
    settings |= {"threads": 2, "overlap": True}
    config = TrainConfig(**SHORT_RUN | settings, network=network, bfloat16=False)
    run = katan_agents.train(tmp_path, config, progress=False)
    assert max(float(row["train/approx_kl"]) for row in logged(run)) < 1e-5
    steps = read_checkpoint(run / "latest").info["steps"]
    katan_agents.resume(run, device="cpu", steps=steps + 1)
    assert read_checkpoint(run / "latest").info["steps"] > steps
