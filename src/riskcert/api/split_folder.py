"""A split's folder, whose tables and manifest are replaced together or not at all."""

import hashlib
import json
import shutil
from collections.abc import Mapping
from pathlib import Path

import msgspec

from riskcert.atomic import write_atomically
from riskcert.errors import InputError
from riskcert.readers.manifest import Manifest

MANIFEST = "manifest.json"
SIDES = ("tune", "sealed")
_WRITTEN = (".csv", ".jsonl", ".parquet")
_STAGED, _READY, _STALE = ".riskcert-staged", ".riskcert-ready", "stale.json"


def save_split(
    folder: Path, contents: dict[str, bytes], manifest: Manifest, old: Manifest | None
) -> None:
    """All is written aside first. One rename then decides between the old split and the new."""
    stale = _earlier_tables(folder, contents, old)
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
    record = msgspec.json.encode(msgspec.structs.replace(manifest, files=hashes))
    extras = {
        MANIFEST: msgspec.json.format(record, indent=1) + b"\n",
        _STALE: msgspec.json.encode(stale),
    }
    staged = folder / _STAGED
    shutil.rmtree(staged, ignore_errors=True)
    try:
        for side in SIDES:
            (staged / side).mkdir(parents=True)
        for name, content in (contents | extras).items():
            write_atomically(staged / name, content)
        for side in SIDES:
            (folder / side).mkdir(exist_ok=True)
        staged.rename(folder / _READY)
        move_in(folder)
    except OSError as error:
        raise InputError(
            f"Cannot write the split in {folder}: {error.strerror or error}. Check that the "
            "folder is writable and has space, and split again."
        ) from error
    finally:
        shutil.rmtree(staged, ignore_errors=True)
        move_in(folder)  # after an interrupt


def _tables(folder: Path) -> dict[str, Path]:
    found = (path for side in SIDES for path in (folder / side).glob("*"))
    return {f"{path.parent.name}/{path.name}": path for path in found if path.suffix in _WRITTEN}


def _earlier_tables(folder: Path, contents: Mapping[str, bytes], old: Manifest | None) -> list[str]:
    """The tables to delete. None may stay beside the new ones, and none may be the user's work."""
    tables = _tables(folder)
    for name, path in tables.items():
        content = path.read_bytes() if path.is_file() else b"a folder"
        is_own = old is not None and old.files.get(name) == hashlib.sha256(content).hexdigest()
        anew = (contents.get(f"{side}/{path.name}", b"") for side in SIDES)
        if not is_own and {*content.splitlines()} - {*b"\n".join(anew).splitlines()}:
            raise InputError(
                f"{path} is not as a split wrote it, and would be lost or mixed with the new "
                f"rows. Move it away{f', and keep {MANIFEST}' if old else ''}."
            )
    return list(tables)


def move_in(folder: Path) -> None:
    """Put a ready split in place, going on from where a killed process stopped.

    The old manifest goes first and the new one comes last, and no old table meets a new one.
    """
    ready = folder / _READY
    if not ready.is_dir():
        return
    if (ready / _STALE).exists():
        stale = json.loads((ready / _STALE).read_bytes())
        (folder / MANIFEST).unlink(missing_ok=True)
        for name, path in _tables(folder).items():
            if name in stale:
                path.unlink()
        (ready / _STALE).unlink()
    for path in [*ready.glob("*/*"), *ready.glob(MANIFEST)]:
        target = folder / path.relative_to(ready)
        target.parent.mkdir(exist_ok=True)
        path.rename(target)
    shutil.rmtree(ready)
