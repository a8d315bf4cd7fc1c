"""Stand-ins for random weights, which show how a model uses them.

A stand-in holds no numbers, so every use of it is seen, in fused and scripted code too, and a use
that is not understood stops the pass.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from riskcert.torch.data.batch import tensors_in
from riskcert.torch.model.gaussian import Gaussian, Noise, Weights


class InexactUse(Exception):
    """A weight was used in a way that needs one real draw for the whole batch."""


class StandIn(Tensor):
    watcher: "Watcher"
    gaussian: Gaussian

    @staticmethod
    def __new__(cls, watcher: "Watcher", gaussian: Gaussian) -> "StandIn":
        like = gaussian.centre
        stand_in: StandIn = Tensor._make_wrapper_subclass(
            cls, like.shape, dtype=like.dtype, device=like.device
        )
        stand_in.watcher, stand_in.gaussian = watcher, gaussian
        return stand_in

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        with torch._C.DisableTorchFunctionSubclass():
            watcher = _watcher_of(args, kwargs)
            return func(*args, **kwargs) if watcher is None else watcher.use(func, args, kwargs)

    @classmethod
    def __torch_dispatch__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        watcher = _watcher_of(args, kwargs)
        raise InexactUse if watcher is None else watcher.stopped()


def _watcher_of(*arguments: Any) -> "Watcher | None":
    return next((t.watcher for t in tensors_in(arguments) if isinstance(t, StandIn)), None)


class Watcher:
    """One forward pass, in which each random weight may be used once."""

    def __init__(self, rows: int, noise: Noise) -> None:
        self.rows = rows
        self.noise = noise
        self.inexact = False
        self._used: list[Gaussian] = []

    def stand_ins(self, weights: Weights) -> dict[str, Tensor]:
        return {name: StandIn(self, gaussian) for name, gaussian in weights.items()}

    def stopped(self) -> InexactUse:
        # The flag stays even if the model catches the exception.
        self.inexact = True
        return InexactUse()

    def use(self, func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """Asking for a shape or a type succeeds. Anything that needs numbers is stopped."""
        return func(*args, **kwargs)

    def note(self, *arguments: Any) -> None:
        for tensor in tensors_in(arguments):
            if isinstance(tensor, StandIn):
                if tensor.gaussian in self._used:
                    raise self.stopped()
                self._used.append(tensor.gaussian)
