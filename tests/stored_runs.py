"""Runs that were never trained, for tests of what is made of their headers."""

import zlib

from helpers import SAMPLES

from katan_agents.networks.checkpoint import load_checkpoint, save_checkpoint


def write_latest(run, done=100, **settings):
    """It has done so many of 100 steps, and has weights that no other run has."""
    trained, nudge = load_checkpoint(SAMPLES / "run-v1"), zlib.crc32(run.name.encode()) / 2**40
    tensors = {name: tensor + nudge for name, tensor in trained.tensors.items()}
    header = {"steps": done, "config": {"steps": 100, "seed": 0, **settings}}
    run.mkdir(parents=True, exist_ok=True)
    save_checkpoint(run / "latest.safetensors", trained._replace(tensors=tensors), header)
