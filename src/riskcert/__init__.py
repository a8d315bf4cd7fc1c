"""PAC-Bayes risk certificates for machine-learning models.

Names load on first use, so that importing the package and starting the command line stay quick.
"""

import importlib
from typing import TYPE_CHECKING, Any

from riskcert.errors import InputError, RiskcertError, VerificationError

if TYPE_CHECKING:
    from riskcert.certificate.document import Certificate
    from riskcert.certificate.loading import load
    from riskcert.monitoring.monitor import Monitor
    from riskcert.readers.opening import read
    from riskcert.rules.calculation import calculate
    from riskcert.tables.comparison import compare
    from riskcert.tables.gating import gate
    from riskcert.tables.guarantee import Guarantee, certify
    from riskcert.tables.planning import plan
    from riskcert.tables.ranking import rank
    from riskcert.tables.sealing import split
    from riskcert.tables.thresholding import threshold
    from riskcert.tables.transfer import transfer
    from riskcert.verifier.verification import verify

__all__ = [
    "Certificate",
    "Guarantee",
    "InputError",
    "Monitor",
    "RiskcertError",
    "VerificationError",
    "calculate",
    "certify",
    "compare",
    "gate",
    "load",
    "plan",
    "rank",
    "read",
    "split",
    "threshold",
    "transfer",
    "verify",
]

_HOMES = {
    "Certificate": "certificate.document",
    "Guarantee": "tables.guarantee",
    "Monitor": "monitoring.monitor",
    "calculate": "rules.calculation",
    "certify": "tables.guarantee",
    "compare": "tables.comparison",
    "gate": "tables.gating",
    "load": "certificate.loading",
    "plan": "tables.planning",
    "rank": "tables.ranking",
    "read": "readers.opening",
    "split": "tables.sealing",
    "transfer": "tables.transfer",
    "threshold": "tables.thresholding",
    "verify": "verifier.verification",
}
_PUBLIC_PACKAGES = ("audit", "bounds", "report", "sklearn", "torch")

if not TYPE_CHECKING:  # type checkers would otherwise accept every misspelt name

    def __getattr__(name: str) -> Any:
        if name in _PUBLIC_PACKAGES:
            return importlib.import_module(f"{__name__}.{name}")
        if name in _HOMES:
            return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__]
