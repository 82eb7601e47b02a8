"""What passes between two processes: calls, results, errors and news."""

import os
import pickle
import select
import sys
import threading
import time
import traceback
from collections.abc import Sequence
from contextlib import suppress
from types import ModuleType
from typing import Any, Literal

import cloudpickle

from katan_env.support import KatanError

_SECONDS_AWAKE = 0.1

Kind = Literal["result", "error", "news"]


class CannotTravel(Exception):
    """A user's code or data cannot be copied to another process."""


def pickled(thing: Any, by_value: Sequence[ModuleType] = ()) -> bytes:
    """It carries lambdas, and the code and globals of `__main__` and of these modules."""
    known = cloudpickle.list_registry_pickle_by_value()
    modules = [it for it in by_value if it.__name__ not in known and it.__name__ in sys.modules]
    try:
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        return bytes(cloudpickle.dumps(thing))
    except Exception as error:
        raise CannotTravel(f"{type(error).__name__}: {error}") from error
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def unpickled(data: bytes) -> Any:
    try:
        return pickle.loads(data)
    except (Exception, SystemExit) as error:
        raise CannotTravel(f"{type(error).__name__}: {error}") from error


def pack_error(error: BaseException) -> tuple[bytes, bytes]:
    """Neither a traceback nor a cause is pickled with an error, and some errors do not pickle."""

    def portable(each: BaseException | None) -> bytes:
        with suppress(CannotTravel):
            unpickled(data := pickled(each))
            return data
        return pickled(KatanError(f"{type(each).__name__}: {each}"))

    error.add_note("".join(["In another process:\n", *traceback.format_exception(error)]))
    return portable(error), portable(error.__cause__)


def unpack_error(packed: tuple[bytes, bytes]) -> BaseException:
    error: BaseException = pickle.loads(packed[0])
    with suppress(CannotTravel):  # its class may be one that only the other process can import
        error.__cause__ = unpickled(packed[1])
    return error


def comes_soon(connection: Any) -> bool:
    """The other side is usually about to answer, and a core that has gone idle wakes slowly.

    Only the main thread stays awake, since another would keep taking the GIL from it.
    """
    if sys.platform != "win32" and threading.current_thread() is threading.main_thread():
        poller, until = select.poll(), time.perf_counter() + _SECONDS_AWAKE
        poller.register(connection, select.POLLIN)
        while time.perf_counter() < until:
            if poller.poll(0):
                return True
            os.sched_yield()
    return False
