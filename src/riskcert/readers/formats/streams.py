"""A file's bytes, decompressed, and its text as UTF-8 with plain line ends."""

import bz2
import codecs
import gzip
import lzma
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any

from riskcert.errors import InputError
from riskcert.readers import limits
from riskcert.readers.formats.sources import Source, readable

if sys.version_info >= (3, 14):
    import zipfile

    from compression import zstd
else:
    from backports import zstd
    from backports.zstd import zipfile

BLOCK_BYTES = 8 * limits.MIB

Block = tuple[bytes, float]
"""Some bytes, and the share of the file that they came from."""

_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError)
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
}
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_WINDOWS = {
    0xDC00 + byte: bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(128, 256)
}


def byte_blocks(source: Source, size: int) -> Iterator[Block]:
    with readable(source.name, *_DAMAGE), source.path.open("rb") as raw:
        magic, stream = raw.peek(8), raw
        for start, decompress in _DECOMPRESSORS.items():
            if magic.startswith(start):
                stream = decompress(raw)
        total, position, expanded = max(1, source.path.stat().st_size), 0, 0
        while block := stream.read(size):
            expanded += len(block)
            limits.check_expansion(source.name, total, expanded)
            share, position = (raw.tell() - position) / total, raw.tell()
            yield block, share


def first_bytes(source: Source) -> bytes:
    return next(byte_blocks(source, 4096), (b"", 0))[0]


def is_text(source: Source, encoding: str | None) -> bool:
    """A stray control character in a cell does not make a file binary."""
    start, _ = next(_utf8_blocks(source, encoding, 4096), (b"", 0))
    return len(re.findall(rb"[\0-\x08]", start)) <= 1 + len(start) // 100


def _utf8_blocks(source: Source, encoding: str | None, size: int) -> Iterator[Block]:
    encoding = encoding or _wide_encoding(first_bytes(source))
    if encoding is None:
        yield from byte_blocks(source, size)
        return
    try:
        b" ".decode(encoding, "ignore")  # refuses codecs that do not give text
        decoder = codecs.getincrementaldecoder(encoding)()
        for block, share in byte_blocks(source, size):
            yield decoder.decode(block).encode(), share
        decoder.decode(b"", final=True)
    except (LookupError, UnicodeError) as error:
        raise InputError(
            f"{source.name} cannot be decoded as {encoding} ({error}). Name its encoding with "
            "--encoding, or save it as UTF-8."
        ) from error


def _wide_encoding(start: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    if start.count(0) * 4 > len(start):
        return "utf-16-le" if start[1::2].count(0) > start[::2].count(0) else "utf-16-be"
    return None


def text_blocks(
    source: Source, encoding: str | None, *, longest: int, size: int | None = None
) -> Iterator[Block]:
    """Whole lines, each ending in a line feed. Bytes that are not UTF-8 are Windows-1252."""
    pending, owed, first = bytearray(), 0.0, True
    for block, share in _utf8_blocks(source, encoding, size or BLOCK_BYTES):
        if first:
            block, first = block.removeprefix(codecs.BOM_UTF8), False
        # Carriage returns at the very end may be the start of a line end that the block cut.
        cut = (block.rfind(b"\n") + 1) or (block.rstrip(b"\r").rfind(b"\r") + 1)
        owed += share
        if len(pending) + (0 if cut else len(block)) > longest:
            raise limits.too_large(source.name, "a line", longest, "Leave out the long text.")
        if cut:
            yield _plain(b"".join((pending, memoryview(block)[:cut]))), owed
            pending, owed = bytearray(), 0.0
        pending += block[cut:]
    if pending:
        yield _plain(bytes(pending) + b"\n"), owed


def _plain(block: bytes) -> bytes:
    if b"\r" in block:
        block = re.sub(rb"\r\r?\n|\r", b"\n", block)
    if not block.isascii():
        try:
            block.decode()
        except UnicodeDecodeError:
            return block.decode(errors="surrogateescape").translate(_WINDOWS).encode()
    return block


class Archive:
    """A zip file, deflate or Zstandard, whose members are read within the limits."""

    def __init__(self, source: Source) -> None:
        self.source = source
        with self._readable():
            self._zip = zipfile.ZipFile(source.path)
        self.names = list(dict.fromkeys(self._zip.namelist()))
        self._expanded = 0

    def _readable(self) -> Any:
        faults = (zipfile.BadZipFile, RuntimeError, ValueError, OverflowError, *_DAMAGE)
        return readable(self.source.name, *faults, kind="a zip archive")

    def read(self, member: str) -> bytes:
        """The last member of this name."""
        size = self._zip.getinfo(member).file_size
        if size > limits.DOCUMENT_BYTES:
            raise limits.too_large(self.source.name, member, limits.DOCUMENT_BYTES, "Export a CSV.")
        self._expanded += size
        limits.check_expansion(self.source.name, self.source.path.stat().st_size, self._expanded)
        with self._readable(), self._zip.open(member) as stream:
            content: bytes = stream.read(size + 1)
            return content

    def __enter__(self) -> "Archive":
        return self

    def __exit__(self, *_: object) -> None:
        self._zip.close()
