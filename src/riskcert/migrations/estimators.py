"""Fitted estimators that earlier releases pickled, and how their certificates were issued."""

from collections.abc import Sequence
from typing import Any, Protocol

ESTIMATORS_LACKED: dict[str, Any] = {"duplicates": None, "assume": None}
"""Settings that came after certificate format 2, at their defaults."""

WRAPPERS_LACKED: dict[str, Any] = {
    "metrics": ("error",),
    "pos_label": None,
    "n_iter": None,
    "validation_size": None,
    "two_sided": False,
    "unit": "group",
    "pooled": None,
    "max_weight": None,
}
"""Settings of the classifier and the regressor that came after format 1, or after 2."""


class _Issued(Protocol):
    @property
    def format_version(self) -> int: ...
    @property
    def warnings(self) -> Sequence[str]: ...


def dropped_copies(certificate: _Issued) -> bool:
    """Format 2 dropped repeated rows where a test took them for copies, and said so in words."""
    said = any("They were taken for copies" in text for text in certificate.warnings)
    return certificate.format_version == 2 and said


def described_in_full(certificate: _Issued) -> bool:
    """Format 2 wrote out every setting of a model, unless its name was that of a secret."""
    return certificate.format_version <= 2
