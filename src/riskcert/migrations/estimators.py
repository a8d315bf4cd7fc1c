"""Fitted estimators that earlier releases pickled, and how their certificates split the rows."""

from collections.abc import Sequence
from typing import Protocol


class _Issued(Protocol):
    @property
    def warnings(self) -> Sequence[str]: ...


def dropped_copies(certificate: _Issued) -> bool:
    """Format 2 dropped repeated rows where a test took them for copies, and said so in words."""
    return any("They were taken for copies" in text for text in certificate.warnings)
