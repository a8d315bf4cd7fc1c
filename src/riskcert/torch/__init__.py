"""Risk certificates for any PyTorch model."""

from riskcert.errors import missing_extra

try:
    import safetensors  # noqa: F401
    import torch  # noqa: F401
except ImportError as error:
    raise missing_extra("torch") from error

from riskcert.torch.certifying import certify, certify_draw, certify_holdout
from riskcert.torch.fitting import fit
from riskcert.torch.losses import Loss
from riskcert.torch.posterior import Posterior
from riskcert.torch.stages import fit_recursive
from riskcert.torch.training.objective import Objective
from riskcert.torch.training.trainer import train

__all__ = [
    "Loss",
    "Objective",
    "Posterior",
    "certify",
    "certify_draw",
    "certify_holdout",
    "fit",
    "fit_recursive",
    "train",
]
