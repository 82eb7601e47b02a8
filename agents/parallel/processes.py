"""Other processes on this machine. Each holds one object, whose methods this process calls.

An executor passes each call through threads, which wait for the GIL while this process computes,
and hears nothing of a call before its end. A run needs many answers a second, and barriers in the
middle of a call. A contest needs each game as it finishes.
"""

import io
import multiprocessing.connection
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from types import ModuleType
from typing import Any

from katan_env.support.waiting import SECONDS_BETWEEN_LOOKS

from ..user_code import own_modules, search_path
from .messages import Kind, comes_soon, pack_error, pickled, unpack_error, unpickled

_ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")}
# Signals are for the parent, which ends the others once it has saved. SIGTERM gets a handler,
# since programs that a user's code starts would inherit SIG_IGN, and could not be terminated.
_PROGRAM = f"""
import signal, sys
signal.signal(signal.SIGTERM, lambda *_: None)
for name in {{"SIGINT", "SIGHUP"}} & vars(signal).keys():
    signal.signal(getattr(signal, name), signal.SIG_IGN)
calls, lifeline, *sys.path[:] = sys.argv[1:]
from {__name__} import serve
serve(int(calls), int(lifeline))
"""


def _handing_over(handles: list[int]) -> dict[str, Any]:
    """The arguments of `Popen` with which a child gets these, under the same numbers."""
    if sys.platform == "win32":
        for handle in handles:
            os.set_handle_inheritable(handle, True)
        return {"startupinfo": subprocess.STARTUPINFO(lpAttributeList={"handle_list": handles})}
    return {"pass_fds": handles}


class Process:
    """One thread at a time may talk to it. It ends when this process does, however that ends."""

    def __init__(self, environment: Mapping[str, str] = _ONE_THREAD) -> None:
        self._calls, calls = multiprocessing.Pipe()
        lifeline, self._lifeline = multiprocessing.Pipe(duplex=False)
        with calls, lifeline:
            handles = [calls.fileno(), lifeline.fileno()]
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-c", _PROGRAM, *map(str, handles), *search_path()],
                stdin=subprocess.DEVNULL,
                env={**os.environ, **environment},
                **_handing_over(handles),
            )

    def begin(self, method: Any, *arguments: Any, by_value: Sequence[ModuleType] = ()) -> None:
        """Start a call of the object's method, or of a function.

        With None for the method, the one argument is a function that makes the object.
        """
        self.send(pickled((method, arguments), by_value))

    def send(self, call: bytes) -> None:
        try:
            self._calls.send_bytes(call)
        except OSError:
            raise self._death() from None

    def receive(self) -> tuple[Kind, Any]:
        try:
            has_come = comes_soon(self._calls)
            while not (has_come or self._calls.poll(SECONDS_BETWEEN_LOOKS)):
                # A fork of the child may outlive it, and hold the pipe open.
                if self._child.poll() is not None and not self._calls.poll():
                    raise EOFError
            message = self._calls.recv_bytes()
        except (EOFError, OSError):
            raise self._death() from None
        kind, content = pickle.loads(message)
        return kind, unpack_error(content) if kind == "error" else content

    def result(self, hear: Callable[[Any], object] = lambda _: None) -> Any:
        """Of the call that was begun. `hear` gets all that the process will `tell` until then."""
        while (message := self.receive())[0] == "news":
            hear(message[1])
        return _content(*message)

    @property
    def status(self) -> int | None:
        return self._child.returncode

    def _death(self) -> OSError:
        return ChildProcessError(
            f"a process of the run ended with status {self._child.wait()}; "
            "if memory ran out, try fewer threads or games"
        )

    def ask_to_stop(self) -> None:
        """See `when_asked_to_stop`."""
        with suppress(OSError):
            self._lifeline.send_bytes(b"")

    def kill(self) -> None:
        """With any that it has started. What it had sent can still be received."""
        import psutil  # slow to import

        if self._child.poll() is None:
            family = []
            with suppress(psutil.Error):
                family = psutil.Process(self._child.pid).children(recursive=True)
            for member in (self._child, *family):
                with suppress(psutil.Error):
                    member.kill()
            self._child.wait()

    def close(self) -> None:
        self.kill()
        self._calls.close()
        self._lifeline.close()

    @staticmethod
    def let_exit(processes: Sequence["Process"], seconds: float) -> None:
        """Give idle ones so long to flush their files, and to run what they registered for exit."""
        deadline = time.monotonic() + seconds
        for process in processes:
            process._calls.close()
        for process in processes:
            with suppress(subprocess.TimeoutExpired):
                process._child.wait(max(deadline - time.monotonic(), 0))


class Processes:
    """Several that work in step with this one. It has the calls of `cluster.Workers`."""

    def __init__(self, count: int) -> None:
        self._processes = [Process() for _ in range(count)]
        # A user's modules travel as they are now: the script may have changed them on import.
        self._by_value = own_modules() if count else []

    def __len__(self) -> int:
        return len(self._processes)

    def start(self, makers: Sequence[Callable[[], Any]]) -> None:
        """Begin to make each one's object. Wait for that with `results`."""
        self.begin_each(None, [(make,) for make in makers])

    def begin(self, method: str, *arguments: Any) -> None:
        """Have every process start on the same call."""
        call = pickled((method, arguments), self._by_value) if self._processes else b""
        for process in self._processes:
            process.send(call)

    def begin_each(self, method: Any, arguments: Sequence[Sequence[Any]]) -> None:
        """The same, with arguments of their own. `method` may also be a function."""
        calls = [pickled((method, each), self._by_value) for each in arguments]
        for process, call in zip(self._processes, calls, strict=True):
            process.send(call)

    def results(self) -> list[Any]:
        """All are awaited, even if one has failed."""
        messages = [process.receive() for process in self._processes]
        return [_content(*each) for each in messages]

    def barrier(self) -> None:
        """Wait until all the others have called the function `barrier`, and let them go on."""
        for process in self._processes:
            _content(*process.receive())
        for process in self._processes:
            process.send(b"")

    def close(self) -> None:
        while self._processes:
            self._processes.pop().close()


def _content(kind: Kind, content: Any) -> Any:
    if kind == "error":
        raise content
    return content


# The rest runs in the child: it is the other end of a `Process`.
_calls: Any = None
_sending, _is_asked_to_stop = threading.Lock(), threading.Event()


def serve(calls: int, lifeline: int) -> None:
    global _calls
    _calls = _connection(calls)
    threading.Thread(target=_watch, args=[_connection(lifeline), os.getppid()], daemon=True).start()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)  # this process may well end by a kill
    if hasattr(os, "register_at_fork"):  # a `multiprocessing.Pool` ends its workers by SIGTERM
        os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))
    held = None
    with suppress(EOFError, OSError):
        while True:
            call = _receive()
            try:
                method, arguments = unpickled(call)
                if method is None:
                    held, result = arguments[0](), None
                else:
                    result = (method if callable(method) else getattr(held, method))(*arguments)
                _send("result", result)
            except BaseException as error:
                _send("error", pack_error(error))


def tell(news: Any) -> None:
    """Pass something to the parent in the middle of a call, from any thread."""
    _send("news", news)


def barrier() -> None:
    """The counterpart of `Processes.barrier`."""
    tell(None)
    _receive()


def when_asked_to_stop(stop: Callable[[], object]) -> None:
    """Have another thread call this once the parent has asked, which it may have done already."""

    def wait_and_stop() -> None:
        _is_asked_to_stop.wait()
        stop()

    threading.Thread(target=wait_and_stop, daemon=True).start()


def _connection(handle: int) -> Any:
    if sys.platform == "win32":
        return multiprocessing.connection.PipeConnection(handle)
    os.set_inheritable(handle, False)
    return multiprocessing.connection.Connection(handle)


def _send(kind: Kind, content: Any) -> None:
    message = pickle.dumps((kind, content))
    with _sending:
        _calls.send_bytes(message)


def _receive() -> bytes:
    comes_soon(_calls)
    return bytes(_calls.recv_bytes())


def _watch(lifeline: Any, parent: int) -> None:
    """End with the parent, even in the middle of a long call, and even if it was killed."""
    with suppress(EOFError, OSError):
        while os.getppid() == parent:  # a fork of the parent may hold the pipe open
            if lifeline.poll(SECONDS_BETWEEN_LOOKS):
                lifeline.recv_bytes()
                _is_asked_to_stop.set()
    os._exit(1)
