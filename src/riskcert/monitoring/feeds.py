"""Whole lines from a growing file or a pipe: many at once if they wait, at once if they trickle."""

import contextlib
import hashlib
import os
import queue
import stat
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from riskcert.errors import InputError
from riskcert.monitoring.state import Prefix
from riskcert.readers.streaming import OPENING_LINES

_BATCH_BYTES = 1 << 21
_PIPE_BYTES = 1 << 16
_LONGEST_LINE = 1 << 25
_WAIT_SECONDS = 0.05
_TAIL_BYTES = 1 << 12


class Feed(ABC):
    """A line is offered once its line ending has arrived, since "0.1" may yet become "0.15".

    Blank lines are held back until something follows them, so those at the very end are no rows.
    `opening` has all that was taken, for as long as that is too little to be sure of the columns.
    """

    follow = True

    def __init__(self, name: str) -> None:
        self.name = name
        self.pending = b""
        self.opening: bytes | None = b""
        self.lines_taken = 0
        self.ended = False

    def whole_lines(self, *, beyond: int = 0) -> bytes:
        """The lines not yet taken. Waits briefly for more unless they go `beyond` so many bytes."""
        if (end := self._end_of_lines()) <= beyond:
            if len(self.pending) > _LONGEST_LINE:
                raise InputError(
                    f"Line {self.lines_taken + 1} of {self.name} has no end after "
                    f"{_LONGEST_LINE >> 20} MiB. Send text with one row on each line."
                )
            self._receive()
            end = self._end_of_lines()
        return self.pending[:end]

    def take(self, size: int, lines: int) -> None:
        if self.opening is not None:
            is_early = self.lines_taken + lines < OPENING_LINES
            self.opening = self.opening + self.pending[:size] if is_early else None
        self.pending = self.pending[size:]
        self.lines_taken += lines

    def _end_of_lines(self) -> int:
        end = self.pending.rfind(b"\n")
        while end > 0 and self.pending[end - 1] in b" \t\r\n":
            end -= 1
        return self.pending.index(b"\n", end) + 1 if end > 0 else 0

    @abstractmethod
    def _receive(self) -> None:
        """Add to `pending`, or set `ended`."""


class Pipe(Feed):
    """Standard input or a named pipe. A thread reads, since Windows cannot poll a pipe."""

    def __init__(self, name: str, path: Path | None) -> None:
        super().__init__(name)
        self._chunks: queue.Queue[bytes | OSError] = queue.Queue(_BATCH_BYTES // _PIPE_BYTES)
        self._ending: bytes | OSError | None = None
        threading.Thread(target=self._pump, args=(path,), daemon=True).start()

    def _pump(self, path: Path | None) -> None:
        try:
            with open(path or 0, "rb", buffering=0, closefd=path is not None) as pipe:
                while chunk := os.read(pipe.fileno(), _PIPE_BYTES):
                    self._chunks.put(chunk)
            self._chunks.put(b"")
        except OSError as error:
            self._chunks.put(error)

    def _receive(self) -> None:
        if isinstance(self._ending, OSError):
            raise _unreadable(self.name, self._ending) from self._ending
        self.ended = self._ending is not None
        chunks: list[bytes] = []
        with contextlib.suppress(queue.Empty):
            while self._ending is None and len(chunks) < self._chunks.maxsize:
                chunk = self._chunks.get(block=not chunks, timeout=_WAIT_SECONDS)
                if chunk and isinstance(chunk, bytes):
                    chunks.append(chunk)
                else:
                    self._ending = chunk
        self.pending = b"".join([self.pending, *chunks])


class GrowingFile(Feed):
    """A file that is only ever added to. It may be replaced by a longer copy of itself."""

    def __init__(self, path: Path, *, follow: bool) -> None:
        super().__init__(str(path))
        self._path, self.follow = path, follow
        self._size = 0
        self._hash = hashlib.sha256()
        self._tail = b""
        self._identity: tuple[int, int] | None = None
        self._exhausted = False

    @property
    def prefix(self) -> Prefix:
        return Prefix(self._size, self.lines_taken, self._hash.hexdigest())

    def resume(self, prefix: Prefix) -> None:
        with self._opened() as file:
            self._pass_over(file, prefix)
            file.seek(0)
            self.opening = file.read(prefix.size) if prefix.lines < OPENING_LINES else None

    def take(self, size: int, lines: int) -> None:
        taken = memoryview(self.pending)[:size]
        self._hash.update(taken)
        self._tail = (self._tail + taken[-_TAIL_BYTES:])[-_TAIL_BYTES:]
        self._size += size
        super().take(size, lines)

    def _receive(self) -> None:
        if self._exhausted and self.follow:
            time.sleep(_WAIT_SECONDS)
        with self._opened() as file:
            if _identity(file) != self._identity:
                self._pass_over(file, self.prefix)
            # Reading the last counted bytes again shows a file that was emptied and refilled.
            file.seek(self._size - len(self._tail))
            if file.read(len(self._tail)) != self._tail:
                raise self._changed(self.prefix)
            before, wanted = self.pending, len(self.pending) + _BATCH_BYTES
            self.pending = file.read(wanted)
        self._exhausted = len(self.pending) < wanted
        self.ended = not self.follow and self.pending == before

    def _pass_over(self, file: BinaryIO, prefix: Prefix) -> None:
        digest, tail, left = hashlib.sha256(), b"", prefix.size
        while chunk := file.read(min(left, _BATCH_BYTES)):
            digest.update(chunk)
            tail, left = (tail + chunk[-_TAIL_BYTES:])[-_TAIL_BYTES:], left - len(chunk)
        if digest.hexdigest() != prefix.sha256:
            raise self._changed(prefix)
        self._size, self.lines_taken, self._hash, self._tail = (
            prefix.size,
            prefix.lines,
            digest,
            tail,
        )
        self._identity = _identity(file)

    def _changed(self, prefix: Prefix) -> InputError:
        return InputError(
            f"{self.name} no longer begins with the {prefix.lines} lines that were counted: it was "
            "cut short, edited or replaced. Put those lines back, or start a new monitor."
        )

    @contextlib.contextmanager
    def _opened(self) -> Iterator[BinaryIO]:
        try:
            with self._path.open("rb") as file:
                yield file
        except OSError as error:
            raise _unreadable(self.name, error) from error


def open_feed(name: str, *, follow: bool) -> Feed:
    if name == "-":
        return Pipe("standard input", None)
    path = Path(name)
    try:
        mode = path.stat().st_mode
    except OSError as error:
        raise _unreadable(name, error) from error
    return GrowingFile(path, follow=follow) if stat.S_ISREG(mode) else Pipe(name, path)


def _identity(file: BinaryIO) -> tuple[int, int]:
    status = os.fstat(file.fileno())
    return status.st_dev, status.st_ino


def _unreadable(name: str, error: OSError) -> InputError:
    return InputError(f"Cannot read {name}: {error.strerror}. Check that it is a readable file.")
