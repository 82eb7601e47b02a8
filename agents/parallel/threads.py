"""torch's threads, which on a busy machine wait for each other at every small call."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

THREADS_VARIABLE = "OMP_NUM_THREADS"


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """Unless the user has set a number in the environment. The caller gets its own back."""
    with ExitStack() as stack:
        if (torch := sys.modules.get("torch")) and THREADS_VARIABLE not in os.environ:
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        yield
