"""For Optuna: a pruner, and a study whose winner is certified on examples that it never saw."""

from riskcert.errors import missing_extra

try:
    import optuna  # noqa: F401
except ImportError as error:
    raise missing_extra("optuna") from error

from riskcert.optuna.pruning import RacePruner
from riskcert.optuna.sealing import SealedSearch

__all__ = ["RacePruner", "SealedSearch"]
