"""Dividing a data set into rows to tune on and sealed rows, by a hash of its ids alone."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from io import BytesIO
from numbers import Real
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from riskcert.atomic import write_atomically
from riskcert.certificate.reading import ReadOptions
from riskcert.certificate.records import Scale
from riskcert.chance import checked_seed, in_share, scramble, text_keys
from riskcert.errors import InputError
from riskcert.messages import counted, listed, quoted
from riskcert.readers.cells import as_key, as_text
from riskcert.readers.columns.names import Role, matching, no_such_column, role_of
from riskcert.readers.columns.roles import Layout
from riskcert.readers.formats.documents import json_values
from riskcert.readers.formats.recognition import Glance
from riskcert.readers.formats.registry import open_sheet
from riskcert.readers.formats.sources import find_sources, readable
from riskcert.readers.manifest import Manifest, load_manifest
from riskcert.readers.rows.batches import Reading, RowBatch
from riskcert.readers.sheets import Chunk, Request, Sheet

MANIFEST = "manifest.json"

# Text this long, and mostly different from row to row, is taken for the question.
_QUESTION_LENGTH = 20


@dataclass(frozen=True)
class _DataFile:
    """One file's cells, with each row's id and the key of the unit that it moves with."""

    seen: Glance
    sheet: Sheet
    cells: pl.DataFrame
    id_names: tuple[str, ...]
    ids: pl.Series
    units: pl.Series


def split(
    source: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    output: str | os.PathLike[str],
    *,
    share: float = 0.5,
    id: str | Sequence[str] = (),
    cluster: str | None = None,
    seed: int = 0,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Manifest:
    """Divide a data set into rows that an optimiser may see, and sealed rows to certify on.

    A row's side depends on its id alone, so it stays put when rows or columns are added.

    Args:
        source: The data set's files, in any format of table that `read` takes.
        output: A folder, which gets `tune/`, `sealed/` and `manifest.json`.
        share: About this share of the rows, or of the clusters, is for tuning.
        id: The columns that identify a row, if no name says so.
        cluster: Rows that share this column stay together.
        seed: Seeds the hash. Fix it in advance.
        encoding: As for `read`.
        sheet: As for `read`.

    Returns:
        The manifest, whose `tune` and `sealed` list the ids. Give its file to `read` as `manifest`.

    Examples:
        >>> import pathlib, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     data = pathlib.Path(folder, "questions.csv")
        ...     _ = data.write_text("id,sum\\n" + "".join(f"q{i},{i}+1\\n" for i in range(100)))
        ...     manifest = split(data, f"{folder}/split", share=0.3)
        >>> len(manifest.tune), len(manifest.sealed)
        (23, 77)
    """
    if not (isinstance(share, Real) and 0 < share < 1):
        raise InputError(f"--share is {share!r}. Give a number between 0 and 1, such as 0.5.")
    options = ReadOptions(
        id=(id,) if isinstance(id, str) else tuple(id),
        cluster=cluster,
        header=True,
        encoding=encoding,
        sheet=sheet,
    )
    folder, seed = Path(output), checked_seed(seed)
    sources = find_sources([source] if isinstance(source, str | os.PathLike) else source)
    if any(
        each.path.resolve().is_relative_to((folder / side).resolve())
        for each in sources
        for side in ("tune", "sealed", MANIFEST)
    ):
        raise InputError(
            f"An input lies in what the split writes in {folder}. Give another folder."
        )
    files = [_opened(Glance(each, options)) for each in sources]
    # Scrambled, or a learnt prior would look for its rows among the very ones that are not sealed.
    for_tuning = [in_share(scramble(text_keys(file.units)), share, seed) for file in files]

    ids, tuned = pl.concat(file.ids for file in files), np.concatenate(for_tuning)
    manifest = Manifest(
        id=files[0].id_names,
        cluster=cluster,
        share=float(share),
        seed=seed,
        warnings=tuple(_leaks(files, for_tuning)),
        tune=tuple(ids.filter(tuned).unique().sort()),
        sealed=tuple(ids.filter(~tuned).unique().sort()),
    )
    _check_sides(manifest, folder / MANIFEST)

    written = {
        folder / side / name: content
        for file, chosen in zip(files, for_tuning, strict=True)
        for side, rows in (("tune", chosen), ("sealed", ~chosen))
        for name, content in [_saved(file, rows)]
    }
    if len(written) < 2 * len(files):
        raise InputError("Two of the files have the same name. Give each a name of its own.")
    if not (folder / MANIFEST).exists() and (taken := [str(p) for p in written if p.exists()]):
        raise InputError(f"{taken[0]} is not from a split, and would be lost. Give another folder.")
    written[folder / MANIFEST] = (
        msgspec.json.format(msgspec.json.encode(manifest), indent=1) + b"\n"
    )
    for path, content in written.items():
        with readable(str(path.parent), kind="a folder to write in"):
            path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, content)
    return manifest


def _opened(seen: Glance) -> _DataFile:
    sheet, options = open_sheet(seen), seen.options
    chunks = list(sheet.first_rows(Request(tuple(range(len(sheet.header))))))
    if not sum(len(chunk.rows) for chunk in chunks):
        raise InputError(f"{sheet.name} has no rows. Give the data set with its header.")
    cells = pl.concat((chunk.cells for chunk in chunks), how="vertical_relaxed")
    id_at = tuple(_column(sheet, name, "--id") for name in options.id) or _named_id(sheet)
    unit_at = id_at if options.cluster is None else (_column(sheet, options.cluster, "--cluster"),)
    whole = Chunk(cells, np.concatenate([chunk.rows for chunk in chunks]))
    batch = RowBatch(
        sheet.name, whole, Reading(Layout(header=sheet.header, values=()), Scale(), options)
    )
    if not seen.is_json and not seen.start.startswith(b"PAR1"):  # spreadsheets save empty rows
        filled = [(batch.key(at) != "").to_numpy() for at in range(len(sheet.header))]
        batch = batch.where(np.any(filled, axis=0))
    names = tuple(sheet.header[at] for at in id_at)
    ids, units = batch.identities(id_at), batch.identities(unit_at)
    return _DataFile(seen, sheet, batch.chunk.cells, names, ids, units)


def _column(sheet: Sheet, name: str, flag: str) -> int:
    if len(found := matching(sheet.header, name)) != 1:
        raise no_such_column(sheet.name, sheet.header, name, flag)
    return found[0]


def _named_id(sheet: Sheet) -> tuple[int]:
    roles = (Role.EXAMPLE_ID, Role.PLAIN_ID)
    found = [at for at, name in enumerate(sheet.header) if role_of(name) in roles]
    if len(found) != 1:
        raise InputError(
            f"{sheet.name} has no single id column, and a split by position would move when rows "
            f"do. Give --id with one of {listed(sheet.header, 20)}; the question's text will do."
        )
    return (found[0],)


def _leaks(files: Sequence[_DataFile], for_tuning: Sequence[np.ndarray]) -> Iterator[str]:
    """A question that stands under two ids, in one file or in two, can be on both sides."""
    questions = defaultdict(list)
    for file, chosen in zip(files, for_tuning, strict=True):
        for name, column in zip(file.sheet.header, file.cells, strict=True):
            texts = as_key(column).str.to_lowercase()
            is_long = (texts.str.len_chars() >= _QUESTION_LENGTH).sum() > len(texts) / 2
            if is_long and texts.n_unique() > file.ids.n_unique() / 2:
                questions[name].append((texts.filter(chosen), texts.filter(~chosen)))
    for name, sides in questions.items():
        seen = {text for tuned, _ in sides for text in tuned} - {""}
        if count := sum(text in seen for _, sealed in sides for text in sealed):
            yield (
                f"The {quoted(name)} of {counted(count, 'sealed row')} is also on a tuning "
                f"row. If they are copies, split with --cluster {quoted(name)}."
            )


def _check_sides(manifest: Manifest, path: Path) -> None:
    if both := sorted({*manifest.tune} & {*manifest.sealed}):
        raise InputError(
            f"The id {quoted(both[0])} is in more than one cluster. Give each example one cluster, "
            "or name all the columns that identify it with --id."
        )
    if not (manifest.tune and manifest.sealed):
        raise InputError(
            "Every row fell on one side. Give more rows or clusters, or another --share."
        )
    if path.exists():
        _check_successor(manifest, load_manifest(path), path)


def _check_successor(new: Manifest, old: Manifest, path: Path) -> None:
    """The old ids alone do not tell: they may be of another column, or of only the last files."""
    if (new.id, new.cluster, new.seed) != (old.id, old.cluster, old.seed) or new.share < old.share:
        raise InputError(
            f"This split could seal rows that {path} gave out for tuning. Keep its id, cluster, "
            "share and seed. If nobody has seen those rows yet, give another folder."
        )
    if unsealed := sorted({*old.tune} & {*new.sealed}):
        raise InputError(
            f"This split would seal {counted(len(unsealed), 'row')} ({listed(unsealed)}) that "
            f"{path} gave out for tuning. Keep each example in its cluster."
        )


def _saved(file: _DataFile, rows: np.ndarray) -> tuple[str, bytes]:
    """The name and content of some rows. Parquet and JSON keep their types and nesting."""
    source, content = file.seen.source, BytesIO()
    if file.seen.start.startswith(b"PAR1"):
        pl.read_parquet(source.path, glob=False).filter(rows).write_parquet(content)
        return f"{source.stem}.parquet", content.getvalue()
    if file.seen.is_json:
        records = list(json_values(source, file.seen.options.encoding))
        if len(records) != len(rows):
            raise InputError(f"Save {source.name} as JSON Lines, or as an array of records.")
        lines = (json.dumps(records[at], ensure_ascii=False) + "\n" for at in np.flatnonzero(rows))
        return f"{source.stem}.jsonl", "".join(lines).encode(errors="backslashreplace")
    header = pl.DataFrame({str(at): [name] for at, name in enumerate(file.sheet.header)})
    texts = pl.DataFrame({column.name: as_text(column) for column in file.cells.filter(rows)})
    pl.concat([header, texts]).write_csv(content, include_header=False)
    return f"{source.stem}.csv", content.getvalue()
