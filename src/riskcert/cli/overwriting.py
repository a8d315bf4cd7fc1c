"""A command's output replaces only what riskcert wrote: the same kind of file, or an empty one."""

import re
from pathlib import Path

from riskcert.errors import InputError

# The mark, or the first lines of a report from before there was one.
_REPORT = re.compile(
    r"<!-- riskcert report -->"
    r"|## Risk certificate\s+\*\*"
    r"|### (Risk certificate|✅ Gate passed|❌ Gate failed)\s+With probability"
    r"|\s*<!DOCTYPE html>.*(<!-- riskcert report -->|<title>Risk certificate: )"
    r'|<\?xml [^>]*>\s*<testsuites name="riskcert"'
    r'|\{\s*"riskcert_results":'
    r'|\{\s*"_type": "[^"]*",\s*"predicateType": "[^"]*#riskcert-claims-v\d+"',
    re.DOTALL,
)


def check_output(command: str, output: Path | None) -> None:
    """Called before the work starts. A split, which writes a folder, looks after its own."""
    if output is None or not output.is_file() or not output.stat().st_size or command == "split":
        return
    from riskcert.readers.formats.sources import is_certificate

    kind, is_own = (
        ("report", _is_report) if command == "report" else ("certificate", is_certificate)
    )
    if not is_own(output):
        raise InputError(
            f"{output} is no {kind} of riskcert's, and would be lost. Give another output file, "
            "or delete that one."
        )


def _is_report(path: Path) -> bool:
    """By its start: notes that only quote a report are the user's."""
    with path.open("rb") as file:
        start = file.read(1024)
    return bool(_REPORT.match(start.decode(errors="replace")))
