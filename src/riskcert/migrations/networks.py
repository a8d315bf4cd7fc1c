"""Posteriors that earlier releases pickled, as `torch.save` does, and their hash of a model.

Their safetensors files need nothing here: later fields of the header have defaults, and tensors
that are no longer used are passed over.
"""

import sys
from collections.abc import Callable
from typing import Any

_MOVED = {
    "riskcert.torch.identity": "riskcert.torch.data.identity",
    "riskcert.torch.network": "riskcert.torch.model.network",
}


def name_moved_modules() -> None:
    """A pickle names each class by its module. Call this once today's modules are loaded."""
    sys.modules.update({former: sys.modules[now] for former, now in _MOVED.items()})


def completed(state: dict[str, Any]) -> dict[str, Any]:
    """A pickled posterior's attributes, with those that have been added since."""
    vars(state["_network"]).setdefault("outputs", None)
    return {"_scales": ()} | state


def former_model_hash(stated: str | None, weights_sha256: Callable[[], str]) -> str | None:
    """The first release knew a model by its tensors alone. None if `stated` is not of that kind."""
    return f"weights-v1:{weights_sha256()}" if (stated or "").startswith("weights-v1:") else None
