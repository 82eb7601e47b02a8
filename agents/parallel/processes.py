"""Other processes on this machine that work in step with this one.

A pool, such as loky's, passes each call through threads, which wait for the GIL while this process
computes. A run needs many answers a second, and workers that can meet in the middle of a call.
"""

import os
import pickle
import select
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import IO, Any

import cloudpickle

from katan_env.errors import KatanError

from ..user_code import own_modules
from .cluster import search_path

_SECONDS_AWAKE = 0.1
# Signals are for the first process, which ends the others once it has saved.
_PROGRAM = f"""
import signal, sys
for name in ("SIGINT", "SIGTERM", "SIGHUP"):
    if hasattr(signal, name):
        signal.signal(getattr(signal, name), signal.SIG_IGN)
parent, *sys.path[:] = sys.argv[1:]
from {__name__} import serve
serve(int(parent))
"""


class CannotTravel(Exception):
    """A user's code or data cannot be copied to another process."""


class _Channel:
    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self._incoming, self._outgoing = incoming, outgoing

    def send(self, message: Any) -> None:
        self._outgoing.write(pickle.dumps(message))
        self._outgoing.flush()

    def receive(self) -> Any:
        # The other side is usually about to answer, and a core that has gone idle wakes slowly.
        until = time.perf_counter() + _SECONDS_AWAKE * (os.name == "posix")
        while time.perf_counter() < until and not select.select([self._incoming], [], [], 0)[0]:
            os.sched_yield()
        return pickle.load(self._incoming)


class Processes:
    """Each holds one object, whose methods are called. It has the calls of `cluster.Workers`."""

    def __init__(self, count: int) -> None:
        command = [sys.executable, "-P", "-c", _PROGRAM, str(os.getpid()), *search_path()]
        one_thread = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")}
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._processes: list[Any] = [
            subprocess.Popen(command, env=os.environ | one_thread, **pipes) for _ in range(count)
        ]
        self._channels = [_Channel(each.stdout, each.stdin) for each in self._processes]
        self._own_modules = own_modules() if count else []

    def __len__(self) -> int:
        return len(self._channels)

    def start(self, makers: Sequence[Callable[[], Any]]) -> None:
        """Begin to make each one's object. Wait for that with `results`."""
        self.begin_each(None, [(make,) for make in makers])

    def begin(self, method: str, *arguments: Any) -> None:
        """Have every process start on the same call."""
        call = self._pickled((method, arguments)) if self._channels else b""
        for index in range(len(self)):
            self._send(index, call)

    def begin_each(self, method: Any, arguments: Sequence[Sequence[Any]]) -> None:
        """The same, with arguments of their own. `method` may also be a function."""
        for index, call in enumerate([self._pickled((method, each)) for each in arguments]):
            self._send(index, call)

    def results(self) -> list[Any]:
        """All are awaited, even if one has failed."""
        answers = [self._receive(index) for index in range(len(self))]
        return [_content(*each) for each in answers]

    def barrier(self) -> None:
        """Wait until all the others have called the function `barrier`, and let them go on."""
        for index in range(len(self)):
            _content(*self._receive(index))
        for index in range(len(self)):
            self._send(index, None)

    def _pickled(self, call: Any) -> bytes:
        """A user's modules travel as they are now: the script may have changed them on import."""
        known = cloudpickle.list_registry_pickle_by_value()
        modules = [
            each
            for each in self._own_modules
            if each.__name__ not in known and each.__name__ in sys.modules
        ]
        try:
            for module in modules:
                cloudpickle.register_pickle_by_value(module)
            return bytes(cloudpickle.dumps(call))
        except Exception as error:
            raise CannotTravel(f"{type(error).__name__}: {error}") from error
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)

    def _send(self, index: int, message: Any) -> None:
        try:
            self._channels[index].send(message)
        except OSError:
            raise self._death(index) from None

    def _receive(self, index: int) -> Any:
        try:
            return self._channels[index].receive()
        except (EOFError, pickle.UnpicklingError):
            raise self._death(index) from None

    def _death(self, index: int) -> OSError:
        return ChildProcessError(
            f"a process of the run ended with status {self._processes[index].wait()}; "
            "if memory ran out, try fewer threads or games"
        )

    def ask_to_stop(self) -> None:
        """For those that `follow_parent`. On Windows this would kill, and Ctrl-C reaches all."""
        for process in self._processes if os.name == "posix" else ():
            process.terminate()

    def close(self) -> None:
        for process in self._processes:
            process.kill()
        for process in self._processes:
            process.wait()
            for pipe in (process.stdin, process.stdout):
                with suppress(OSError):
                    pipe.close()
        self._processes, self._channels = [], []


def _content(has_failed: bool, content: Any) -> Any:
    if has_failed:
        raise pickle.loads(content)
    return content


_to_first: _Channel


def barrier() -> None:
    """In one of the other processes, the counterpart of `Processes.barrier`."""
    _to_first.send((False, None))
    _to_first.receive()


def serve(parent: int) -> None:
    global _to_first
    _to_first = _Channel(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # a user's prints must stay out of the channel
    sys.stdout = sys.stderr
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    held = None
    with suppress(EOFError, OSError):
        while True:
            call = _to_first.receive()
            try:
                method, arguments = _opened(call)
                if method is None:
                    held, result = arguments[0](), None
                else:
                    result = (method if callable(method) else getattr(held, method))(*arguments)
                answer = False, result
            except BaseException as error:
                answer = True, _portable(error)
            _to_first.send(answer)


def _opened(call: bytes) -> Any:
    try:
        return pickle.loads(call)
    except Exception as error:
        raise CannotTravel(f"{type(error).__name__}: {error}") from None


def _portable(error: BaseException) -> bytes:
    error.add_note(
        "".join(["In another process of the run:\n", *traceback.format_exception(error)])
    )
    try:
        pickle.loads(pickled := cloudpickle.dumps(error))
    except Exception:
        return pickle.dumps(KatanError(f"{type(error).__name__}: {error}"))
    return bytes(pickled)


def _end_with(parent: int) -> None:
    """Even in the middle of a long call, and even if the first process was killed."""
    import psutil

    with suppress(psutil.Error):
        first = psutil.Process(parent)
        while first.is_running() and first.status() != psutil.STATUS_ZOMBIE:
            threading.Event().wait(0.5)
    os._exit(1)
