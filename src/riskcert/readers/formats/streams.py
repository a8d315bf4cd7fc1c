"""A file's bytes, decompressed, and its text as UTF-8 with plain line ends."""

import codecs
import io
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from xopen import xopen

from riskcert.errors import InputError
from riskcert.readers import limits
from riskcert.readers.formats.sources import Source, readable

if sys.version_info >= (3, 14):
    import zipfile
else:
    from backports.zstd import zipfile

BLOCK_BYTES = 8 * limits.MIB

# Having freed this much once, glibc keeps a block's memory for the next one, instead of returning
# it to the system and faulting it in again. That is a tenth of the time that a large CSV takes.
bytes(31 * limits.MIB)

Block = tuple[bytes, float]
"""Some bytes, and the share of the file that they came from."""

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
_UNMARKED = ["utf_16_le", "utf_16_be"]


@contextmanager
def _opened(source: Source) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """The file, and its decompressed content. Each decompressor has errors of its own."""
    with readable(source.name, Exception), io.FileIO(source.path) as file:
        file.name = ""  # so that the content names the compression, not the extension
        raw = io.BufferedReader(file)
        yield raw, xopen(raw, "rb", threads=0)


def byte_blocks(source: Source, size: int) -> Iterator[Block]:
    with _opened(source) as (raw, stream):
        total, position, expanded = max(1, source.path.stat().st_size), 0, 0
        while block := stream.read(size):
            block += stream.readline(size)
            expanded += len(block)
            limits.check_expansion(source.name, total, expanded)
            share, position = (raw.tell() - position) / total, raw.tell()
            yield block, share


def first_bytes(source: Source) -> bytes:
    return next(byte_blocks(source, 4096), (b"", 0))[0]


def encoding_of(sample: bytes) -> str:
    """Unicode wherever it fits, since a few signs such as ✓ also pass for Windows-1252."""
    from charset_normalizer import from_bytes

    is_wide = sample.count(0) * 4 > len(sample)
    # The sample may end inside a character.
    whole = (
        sample + bytes(-len(sample) % 4) if 0 in sample else sample.rstrip(bytes(range(128, 256)))
    )
    fitting = from_bytes(
        whole,
        cp_isolation=_ENCODINGS + _UNMARKED * is_wide,
        threshold=100,
        preemptive_behaviour=False,
    )
    return min((each.encoding for each in fitting), key=lambda name: not name.startswith("utf"))


def file_encoding(source: Source) -> str | None:
    """That of the first lines which are not plain ASCII, if there are any."""
    if "encoding" not in source.found:
        blocks = (block for block, _ in byte_blocks(source, limits.MIB))
        sample = next((each for each in blocks if 0 in each or not each.isascii()), b"")
        source.found["encoding"] = encoding_of(sample) if sample else None
    return source.found["encoding"]


def is_text(source: Source, encoding: str | None) -> bool:
    """A stray control character in a cell does not make a file binary."""
    start, _ = next(_utf8_blocks(source, encoding, 4096), (b"", 0))
    return len(re.findall(rb"[\0-\x08]", start)) <= 1 + len(start) // 100


def _utf8_blocks(source: Source, encoding: str | None, size: int) -> Iterator[Block]:
    if (encoding := encoding or file_encoding(source)) is None:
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


def text_blocks(
    source: Source, encoding: str | None, *, longest: int, size: int | None = None
) -> Iterator[Block]:
    """Whole lines of UTF-8, each ending in a line feed."""
    held: list[bytes] = []
    owed, first = 0.0, True
    for block, share in _utf8_blocks(source, encoding, size or BLOCK_BYTES):
        if first:
            block, first = block.removeprefix(codecs.BOM_UTF8), False
        # Carriage returns at the very end may be the start of a line end that the block cut.
        cut = (block.rfind(b"\n") + 1) or (block.rstrip(b"\r").rfind(b"\r") + 1)
        owed += share
        if sum(map(len, held)) + (0 if cut else len(block)) > longest:
            raise limits.too_large(source.name, "a line", longest, "Leave out the long text.")
        if cut:
            yield _plain(b"".join([*held, block[:cut]])), owed
            held, owed = [], 0.0
        held += [block[cut:]] * (cut < len(block))
    if held:
        yield _plain(b"".join([*held, b"\n"])), owed


def _plain(block: bytes) -> bytes:
    return re.sub(rb"\r\r?\n|\r", b"\n", block) if b"\r" in block else block


class Archive:
    """A zip file, deflate or Zstandard, whose members are read within the limits."""

    def __init__(self, source: Source) -> None:
        self.source = source
        with self._readable():
            self._zip = zipfile.ZipFile(source.path)
        self.names = list(dict.fromkeys(self._zip.namelist()))
        self._expanded = 0

    def _readable(self) -> Any:
        return readable(self.source.name, Exception, kind="a zip archive")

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
