"""What the checks of a sample leave for its certificate to say."""

import inspect
import warnings
from dataclasses import dataclass, field

from riskcert.certificate.premises import Premise, premise


@dataclass
class Findings:
    """Collects the premises and warnings of one certificate, as the checks run."""

    premises: list[Premise] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def record(self, code: str, **values: int | float | str) -> None:
        self.premises.append(premise(code, **values))

    def doubt(self, text: str) -> None:
        """Warn the caller now, and the certificate's reader later."""
        if text not in self.warnings:
            self.warnings.append(text)
            warn(text)


def warn(message: str) -> None:
    """A warning that points at the user's own line, however deep in the library it arises."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("riskcert."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)
