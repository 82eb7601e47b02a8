"""Processes that are forked from one which has imported torch, since that takes seconds."""

import multiprocessing
import os
import signal
import sys
from contextlib import contextmanager

from katan_agents.cli import main
from katan_agents.parallel.processes import serve

IS_POSSIBLE = "forkserver" in multiprocessing.get_all_start_methods()
_SLOW_TO_IMPORT = [
    *("pytest", "torch._dynamo", "torch.utils.tensorboard"),
    *("katan_agents.cli", "katan_agents.training.trainer", "katan_agents.training.callbacks"),
]


class Forked:
    """A call in another process, with what we use of `subprocess.Popen`."""

    def __init__(self, function, *arguments):
        context = multiprocessing.get_context("forkserver" if IS_POSSIBLE else "spawn")
        if IS_POSSIBLE:
            context.set_forkserver_preload(_SLOW_TO_IMPORT)
        self._process = context.Process(target=function, args=arguments)
        self._process.start()
        self.pid, self.kill = self._process.pid, self._process.kill

    def poll(self):
        return self._process.exitcode

    returncode = property(poll)

    def wait(self, timeout=None):
        self._process.join(timeout)
        return self.poll()

    def send_signal(self, number):
        os.kill(self.pid, number)


def _katan(words):
    if hasattr(signal, "SIGHUP"):  # as in a terminal, even if the tests run under nohup
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
    sys.exit(main(words))


@contextmanager
def training_process(*arguments):
    """`katan train`, in the present folder."""
    process = Forked(_katan, ["train", *map(str, arguments)])
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def _serve(*connections):
    serve(*(os.dup(each.fileno()) for each in connections))


def start_by_fork(process, environment=None):
    """In place of `Process.__init__`."""
    process._calls, calls = multiprocessing.Pipe()
    lifeline, process._lifeline = multiprocessing.Pipe(duplex=False)
    with calls, lifeline:
        process._child = Forked(_serve, calls, lifeline)
