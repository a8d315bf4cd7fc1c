"""Risk certificates for any PyTorch model."""

from riskcert.errors import missing_extra
from riskcert.migrations.networks import name_moved_modules

try:
    import safetensors  # noqa: F401
    import torch  # noqa: F401
    import xxhash  # noqa: F401
except ImportError as error:
    raise missing_extra("torch") from error

from riskcert.torch import bounds as bounds
from riskcert.torch.certifying import certify, certify_draw, certify_holdout
from riskcert.torch.family import certify_family
from riskcert.torch.fitting import fit
from riskcert.torch.losses import Loss
from riskcert.torch.posterior import Posterior
from riskcert.torch.stages import fit_recursive
from riskcert.torch.training.objective import Objective
from riskcert.torch.training.trainer import train

name_moved_modules()

__all__ = [
    "Loss",
    "Objective",
    "Posterior",
    "certify",
    "certify_draw",
    "certify_family",
    "certify_holdout",
    "fit",
    "fit_recursive",
    "train",
]
