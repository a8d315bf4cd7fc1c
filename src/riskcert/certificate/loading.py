"""Reading a certificate file. It is plain data: nothing in it is run or imported."""

import json
import os
from pathlib import Path
from typing import Any

import msgspec

from riskcert.certificate.document import FORMAT_VERSION, Certificate, leaves_of
from riskcert.certificate.families import FAMILIES
from riskcert.certificate.premises import WORDING
from riskcert.certificate.proofs import KNOWN_BOUNDS, KNOWN_RULES
from riskcert.errors import InputError
from riskcert.migrations.certificates import has_its_fields


class _Version(msgspec.Struct):
    format_version: int


class _RuleName(msgspec.Struct):
    rule: str


class _RuleNames(msgspec.Struct):
    proofs: list[_RuleName]


def load(path: str | os.PathLike[str]) -> Certificate:
    """Read a saved certificate. This checks its form; `verify` checks what it claims.

    Args:
        path: A file that any version of riskcert up to this one saved.

    Returns:
        The certificate.

    Raises:
        InputError: The file is damaged, names an unknown rule or has a newer format.

    Examples:
        >>> import riskcert, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     riskcert.certify([0, 0, 1]).save(f"{folder}/certificate.json")
        ...     load(f"{folder}/certificate.json").n
        3
    """
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    return parse(content, str(path))


def parse(content: bytes, origin: str) -> Certificate:
    try:
        # A shell's redirection may have added a byte-order mark or written UTF-16.
        text = content.decode(json.detect_encoding(content))
        _check_version(text, origin)
        rules = {proof.rule for proof in msgspec.json.decode(text, type=_RuleNames).proofs}
        _refuse_unknown(rules - KNOWN_RULES, origin)
        certificate = msgspec.json.decode(text, type=Certificate)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(
            f"{origin} is damaged or is not a riskcert certificate: {error}. "
            "Restore it from a copy or issue it again. If a newer riskcert issued it, upgrade."
        ) from error
    bounds = {certificate.bound, *(claim.bound for claim in certificate.claims)}
    families = {leaf.family.code for leaf in leaves_of(certificate)}
    premises = {premise.code for premise in certificate.premises}
    _refuse_unknown(
        (bounds - KNOWN_BOUNDS) | (families - FAMILIES.keys()) | (premises - WORDING.keys()), origin
    )
    return certificate


def json_schema() -> dict[str, Any]:
    """The JSON Schema of the certificate file."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return dialect | msgspec.json.schema(Certificate)


def _check_version(text: str, origin: str) -> None:
    version = msgspec.json.decode(text, type=_Version).format_version
    if version > FORMAT_VERSION:
        raise InputError(
            f"{origin} has format version {version}, newer than the {FORMAT_VERSION} that this "
            "riskcert reads. Upgrade riskcert."
        )
    if version < 1:
        raise InputError(f"{origin} is damaged: no format version {version} exists.")
    if not has_its_fields(version, msgspec.json.decode(text, type=dict[str, msgspec.Raw])):
        raise InputError(f"{origin} is damaged: its fields are not those of version {version}.")


def _refuse_unknown(names: set[str], origin: str) -> None:
    if names:
        raise InputError(
            f"{origin} rests on the unknown rule {min(names)!r}, so it cannot be checked. "
            "If a newer riskcert issued it, upgrade."
        )
