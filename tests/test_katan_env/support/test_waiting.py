import _thread
import asyncio
import signal
import threading
import time

import pytest

from katan_env.support import waiting


@pytest.mark.parametrize(
    "wait_for",
    [
        lambda call: waiting.side_by_side([call, lambda: None], 2),
        lambda call: waiting.side_by_side([call], 1, waiting.Patience(600, str)),
        lambda call: waiting.awaited(asyncio.to_thread(call)),
    ],
)
def test_ctrl_c_ends_a_wait_even_where_it_cannot_interrupt_a_lock(wait_for, monkeypatch):
    """`interrupt_main` only leaves a note for the main thread, as Ctrl-C does on Windows."""

    def slow():
        time.sleep(0.05)
        _thread.interrupt_main()
        released.wait(20)
        ended.set()

    released, ended = threading.Event(), threading.Event()
    monkeypatch.setattr(waiting, "SECONDS_BETWEEN_LOOKS", 0.01)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            wait_for(slow)
        assert not ended.is_set()
    finally:
        released.set()
        signal.signal(signal.SIGINT, before)
