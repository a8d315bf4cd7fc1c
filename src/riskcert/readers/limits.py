"""Sizes above those of real files, past which a file is refused before it exhausts memory."""

from riskcert.errors import InputError

MIB = 1 << 20

ROW_BYTES = 32 * MIB
"""One row of a delimited file, and so any one cell."""

DOCUMENT_BYTES = 1024 * MIB
"""What is parsed whole, once decompressed: a JSON document, a workbook, a member of a zip."""

JSON_DEPTH = 200

EXPANSION = 500
EXPANSION_FLOOR = 256 * MIB
"""Compressed data may grow to the floor, or to EXPANSION times its size if that is more."""

UNBACKED_CELLS = 20_000_000
"""Cells that a sparse sheet or join may imply beyond twenty for each one that it holds."""

UNBACKED_RESULTS = 1_000_000
"""Results that a log may announce without holding them."""


def too_large(name: str, what: str, limit: int, remedy: str) -> InputError:
    return InputError(f"{name}: {what} is over the limit of {limit // MIB} MiB. {remedy}")


def check_expansion(name: str, compressed: int, expanded: int) -> None:
    if expanded > max(EXPANSION_FLOOR, EXPANSION * compressed):
        raise InputError(
            f"{name} expands past the limit of {EXPANSION} times its size. If it is a genuine "
            "file, decompress it first."
        )


def check_announced(name: str, absent: int) -> None:
    if absent > UNBACKED_RESULTS:
        raise InputError(
            f"{name} announces {absent:,} more results than it holds, which is past the limit. "
            "Give the complete log."
        )


def too_sparse(implied: int, held: int) -> bool:
    return implied > UNBACKED_CELLS + 20 * held
