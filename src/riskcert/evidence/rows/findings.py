"""What the checks of a sample leave for its certificate to say."""

import inspect
import warnings
from dataclasses import dataclass, field

from riskcert.certificate.premises import Premise, premise


@dataclass
class Findings:
    """Collects the premises, cautious readings and seeds of one certificate, as the checks run.

    A replay is `quiet`: its caller has the certificate's warnings already.
    """

    premises: list[Premise] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    seeds: dict[str, int] = field(default_factory=dict)
    quiet: bool = False

    def record(self, code: str, **values: int | float | str) -> None:
        if (found := premise(code, **values)) not in self.premises:
            self.premises.append(found)

    def record_entropy(self, purpose: str, seed: int) -> None:
        self.seeds[purpose] = seed
        self.record("fresh-seed", seed=seed)

    def record_attempts(self, attempts: int) -> None:
        """A budget states its attempts only where there are several."""
        if attempts == 1:
            self.record("only-attempt")

    def caution(self, text: str) -> None:
        """Tell the caller now, and the certificate's reader later, what made the bound looser."""
        if text not in self.warnings:
            self.warnings.append(text)
            if not self.quiet:
                warn(text)


def warn(message: str) -> None:
    """A warning that points at the user's own line, however deep in the library it arises."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("riskcert."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)
