"""Where and how torch computes: the device, its precision, and its cost for each call."""

import functools
import gc
import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from katan_env.support import KatanError

from .agent import Computing
from .modules import plain_attributes

_MOST_GRAPHS = 8
_CALLS_BEFORE_CAPTURE = 2


def find_device(name: str) -> torch.device:
    try:
        torch.ones(1, device=(device := torch.device(name))).item()
    except Exception as error:  # each backend has its own kind
        reason = str(error).strip().partition("\n")[0][:200]
        raise KatanError(f"device {name} cannot be used: {reason}") from None
    return device


def has_bfloat16(device: torch.device) -> bool:
    """Whether it multiplies them natively. Elsewhere they are many times slower."""
    if device.type == "cuda":
        with torch.cuda.device(device):
            return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())


@contextmanager
def onednn_products(is_on: bool = True) -> Iterator[None]:
    """Give float32 matrix products to oneDNN, which on AMD is two to four times as quick as MKL.

    torch does so only if they may use bfloat16. oneDNN prepares code for each shape that it meets.
    """
    settings = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    if not is_on or settings.fp32_precision != "none":  # the user has chosen
        yield
        return
    settings.fp32_precision = "bf16"
    try:
        yield
    finally:
        settings.fp32_precision = "none"


@functools.cache
def has_float32_onednn() -> bool:
    """Whether oneDNN takes those products, and still keeps all their digits. With AMX it rounds."""
    matrix = torch.full((256, 256), 1 + 2**-12, dtype=torch.float32)
    with onednn_products():
        return has_bfloat16(matrix.device) and bool((matrix @ matrix).min() > 256.1)


class Passes:
    """A network's forward pass, in the precision that was asked for, and compiled if it was."""

    def __init__(self, forward: Callable[..., Any], computing: Computing, **options: Any) -> None:
        self._kind, self.bfloat16 = torch.device(computing.device).type, computing.bfloat16
        self._forward, self._failures = forward, tuple[type[Exception], ...]()
        if computing.compile:
            from torch._dynamo.exc import TorchDynamoException

            self._forward = torch.compile(forward, **options)
            self._failures = (TorchDynamoException,)

    def __call__(self, *inputs: Any, **named: Any) -> Any:
        try:
            if not self.bfloat16:
                return self._forward(*inputs, **named)
            with torch.autocast(self._kind, torch.bfloat16, cache_enabled=False):
                return self._forward(*inputs, **named)
        except self._failures as error:
            reason = str(error).strip().partition("\n")[0][:300]
            raise KatanError(
                f"torch.compile failed ({reason}); it needs a C++ compiler, or turn `compile` off"
            ) from error


Inputs = Mapping[str, Tensor]


class Replayed:
    """A function of tensors that becomes a CUDA graph once it is called alike again and again.

    A graph costs one call where the function made hundreds. The function must change nothing, and
    its results hold only until the next call, and for the plain attributes that `modules` have.
    One that waits for the card, as `nonzero` does, cannot be a graph, and is simply called.
    """

    def __init__(
        self, function: Callable[[Inputs], Any], device: torch.device, *modules: torch.nn.Module
    ) -> None:
        self._function, self._device, self._modules = function, device, modules
        self._can_capture = device.type == "cuda"
        self._calls: Counter[Hashable] = Counter()
        self._graphs: dict[Hashable, tuple[Any, Inputs, Any]] = {}

    def __call__(self, inputs: Inputs) -> Any:
        if not self._can_capture:
            return self._function(inputs)
        attributes = [tuple(plain_attributes(each).items()) for each in self._modules]
        key = (*attributes, *(each.shape for each in inputs.values()))
        if key not in self._graphs:
            self._calls[key] += 1
            if self._calls[key] <= _CALLS_BEFORE_CAPTURE or not self._capture(key, inputs):
                return self._function(inputs)
        graph, fixed, outputs = self._graphs[key]
        for name, each in inputs.items():
            fixed[name].copy_(each)
        graph.replay()
        return outputs

    def _capture(self, key: Hashable, inputs: Inputs) -> bool:
        fixed = {name: each.clone() for name, each in inputs.items()}
        with torch.cuda.device(self._device):
            try:
                self._rehearse(fixed)
                graph, outputs = self._record(fixed)
            except RuntimeError:
                self._can_capture = False
                return False
        self._graphs[key] = graph, fixed, outputs
        if len(self._graphs) > _MOST_GRAPHS:
            del self._graphs[oldest := next(iter(self._graphs))], self._calls[oldest]
        return True

    def _rehearse(self, inputs: Inputs) -> None:
        """A capture needs a run on another stream first. In this one, a wait is an error."""
        before = torch.cuda.get_sync_debug_mode()
        torch.cuda.synchronize()
        try:
            with warnings.catch_warnings(action="ignore"), torch.cuda.stream(torch.cuda.Stream()):
                torch.cuda.set_sync_debug_mode("error")
                self._function(inputs)
        finally:
            torch.cuda.set_sync_debug_mode(before)
            torch.cuda.synchronize()

    def _record(self, inputs: Inputs) -> tuple[Any, Any]:
        graph, was_collecting = torch.cuda.CUDAGraph(), gc.isenabled()
        pool = next((other.pool() for other, *_ in self._graphs.values()), None)
        # A graph must have its own cuBLAS workspace, and no old graph may be freed meanwhile.
        forget_workspaces = getattr(torch._C, "_cuda_clearCublasWorkspaces", tuple)
        forget_workspaces()
        gc.disable()
        try:
            with torch.cuda.stream(torch.cuda.current_stream()), torch.cuda.graph(graph, pool):
                return graph, self._function(inputs)
        finally:
            forget_workspaces()
            if was_collecting:
                gc.enable()
