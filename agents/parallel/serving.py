"""The other end of a `Process`: what runs in the child."""

import io
import multiprocessing.connection
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from katan_env.support.waiting import SECONDS_BETWEEN_LOOKS

from .messages import Kind, comes_soon, pack_error, unpickled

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
