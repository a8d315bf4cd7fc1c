"""Writing a file whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from riskcert.errors import InputError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once the block succeeds.

    After an error, an interrupt or a full disk, `path` is as it was and the scratch file is gone.
    """
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {path}: it is not a regular file. Give a file name.")
    scratch = target.with_name(f".riskcert-{secrets.token_hex(6)}.tmp")
    try:
        try:
            scratch.touch(exist_ok=False)
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            if target.exists():
                shutil.copymode(target, scratch)
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Nothing was changed; "
            "check that the folder exists, is writable and has space."
        ) from error


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)
