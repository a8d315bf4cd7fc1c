"""A command's output never takes the place of something that it reads."""

import contextlib
import glob
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from riskcert.errors import InputError


def refuse_overwriting_input(arguments: dict[str, Any]) -> None:
    """Files are compared, not names, so a link or a redirection makes no difference."""
    output = arguments.get("output")
    if output is None or not os.path.isfile(output):
        return
    for path in _inputs(arguments):
        with contextlib.suppress(OSError, ValueError):  # what cannot be opened is refused later
            read = os.fstat(sys.stdin.fileno()) if path == "-" else os.stat(path)
            if os.path.samestat(read, os.stat(output)):
                break
    else:
        return
    raise InputError(f"{output} is also an input, and would be lost. Give another output file.")


def _inputs(arguments: dict[str, Any]) -> Iterator[str | Path]:
    from riskcert.readers.formats.sources import is_certificate
    from riskcert.readers.harness.runs import READ_BESIDE

    output = arguments["output"]
    for name, value in arguments.items():
        if name != "output" and isinstance(value, Path):
            yield value
    given = [*arguments.get("sources", ()), *filter(None, map(arguments.get, ("source", "file")))]
    for source in map(str, given):
        for path in {source, *glob.glob(source, recursive=True)}:
            yield path
            # Reading a folder passes over certificates, so a rerun may replace its own.
            if os.path.isdir(path) and not is_certificate(output):
                yield from Path(path).rglob("*")
            elif re.fullmatch(READ_BESIDE, output.name) and not is_certificate(output):
                yield Path(path).parent / output.name
