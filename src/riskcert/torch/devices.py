"""What differs between devices: the widest float on offer, and arithmetic that is cut short."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

_WITHOUT_FLOAT64 = ("mps",)
_backends: Any = torch.backends
# What has an `fp32_precision`, from the most general. "none" defers to a more general one.
_SWITCHES = (
    *(_backends, _backends.cudnn),
    *(_backends.cuda.matmul, _backends.cudnn.conv, _backends.cudnn.rnn),
    *(_backends.mkldnn.matmul, _backends.mkldnn.conv, _backends.mkldnn.rnn),
)


def widest_float(device: torch.device) -> torch.dtype:
    return torch.float32 if device.type in _WITHOUT_FLOAT64 else torch.float64


def in_64_bits(tensor: Tensor) -> Tensor:
    """On its own device if that has such numbers, and otherwise on the CPU."""
    return (tensor if widest_float(tensor.device) == torch.float64 else tensor.cpu()).double()


def as_array(tensor: Tensor) -> NDArray[np.float64]:
    return tensor.detach().cpu().double().numpy()


def moved(tensor: Tensor, device: torch.device) -> Tensor:
    """On `device`, and rounded only if that has no 64-bit floats."""
    return (tensor.to(widest_float(device)) if tensor.dtype == torch.float64 else tensor).to(device)


@contextmanager
def certifying_pass() -> Iterator[None]:
    """No gradients, no autocast, and float32 in full. The caller's settings come back afterwards.

    TF32, which cuDNN uses by default, keeps 10 bits of a weight: a small sigma would be lost.
    """
    with torch.no_grad(), ExitStack() as stack:
        for device in {"cpu", str(torch.accelerator.current_accelerator() or "cpu")}:
            stack.enter_context(torch.autocast(device, enabled=False))
        for switch in reversed(_SWITCHES):
            stack.callback(_restore, switch, switch.fp32_precision)
        # A model may read torch's older switches, which raise unless they agree with the newer.
        with suppress(RuntimeError):
            stack.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
            torch.set_float32_matmul_precision("highest")
        with suppress(RuntimeError):
            stack.callback(setattr, _backends.cudnn, "allow_tf32", _backends.cudnn.allow_tf32)
            _backends.cudnn.allow_tf32 = False
        for switch in _SWITCHES:
            switch.fp32_precision = "ieee"
        yield


def _restore(switch: Any, precision: str) -> None:
    """torch shows a deferring switch with the value that it defers to. It goes on deferring."""
    switch.fp32_precision = "none"
    if switch.fp32_precision != precision:
        switch.fp32_precision = precision
