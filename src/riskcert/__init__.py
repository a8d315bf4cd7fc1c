"""PAC-Bayes risk certificates for machine-learning models.

Names load on first use, so that importing the package and starting the command line stay quick.
"""

import importlib
from typing import TYPE_CHECKING, Any

from riskcert.errors import InputError, RiskcertError, VerificationError

if TYPE_CHECKING:
    from riskcert.api.gating import gate
    from riskcert.api.planning import plan
    from riskcert.api.ranking import rank
    from riskcert.api.reading import read
    from riskcert.api.sealing import split
    from riskcert.api.selection import Guarantee, certify, compare
    from riskcert.api.thresholding import threshold
    from riskcert.api.transfer import transfer
    from riskcert.certificate.document import Certificate
    from riskcert.certificate.loading import load
    from riskcert.monitoring.monitor import Monitor
    from riskcert.posteriors.certifying import certify_draw, certify_posterior
    from riskcert.posteriors.gibbs import gibbs
    from riskcert.racing.replaying import replay_race
    from riskcert.racing.running import race
    from riskcert.rules.calculation import calculate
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
    "certify_draw",
    "certify_posterior",
    "compare",
    "gate",
    "gibbs",
    "load",
    "plan",
    "race",
    "rank",
    "read",
    "replay_race",
    "split",
    "threshold",
    "transfer",
    "verify",
]

_HOMES = {
    "Certificate": "certificate.document",
    "Guarantee": "api.selection",
    "Monitor": "monitoring.monitor",
    "calculate": "rules.calculation",
    "certify": "api.selection",
    "certify_draw": "posteriors.certifying",
    "certify_posterior": "posteriors.certifying",
    "compare": "api.selection",
    "gate": "api.gating",
    "gibbs": "posteriors.gibbs",
    "load": "certificate.loading",
    "plan": "api.planning",
    "race": "racing.running",
    "rank": "api.ranking",
    "read": "api.reading",
    "replay_race": "racing.replaying",
    "split": "api.sealing",
    "transfer": "api.transfer",
    "threshold": "api.thresholding",
    "verify": "verifier.verification",
}
_PUBLIC_PACKAGES = ("audit", "bounds", "inspect", "optuna", "report", "sklearn", "torch")

if not TYPE_CHECKING:  # type checkers would otherwise accept every misspelt name

    def __getattr__(name: str) -> Any:
        if name in _PUBLIC_PACKAGES:
            return importlib.import_module(f"{__name__}.{name}")
        if name in _HOMES:
            return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__]
