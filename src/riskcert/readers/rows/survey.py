"""A first pass without the results: how many rows, which are totals, and what repeats."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from riskcert.errors import InputError
from riskcert.evidence.doubts import Doubt
from riskcert.messages import as_message, counted, listed, quoted
from riskcert.readers.formats.frames import FRAME
from riskcert.readers.rows.batches import Passes, Reading, RowBatch
from riskcert.readers.rows.hidden_repeats import Sightings, three_readings
from riskcert.readers.sheets import Request

Hashes = NDArray[np.uint64]


@dataclass(frozen=True)
class Survey:
    """`repeated` holds, sorted, the hashes that more than one row has.

    `runs` is a column that numbers the repeats, and how many values it has for each candidate.
    """

    rows: int
    repeated: Hashes
    runs: tuple[str, float] | None
    notes: tuple[str, ...]
    doubts: tuple[Doubt, ...]


@dataclass(frozen=True)
class _Count:
    rows: int
    empty: int
    totals: list[str]
    hashes: Hashes
    seen: Sightings


def is_repeated(batch: RowBatch, repeated: Hashes) -> NDArray[np.bool_]:
    if not len(repeated):
        return np.zeros(len(batch), dtype=bool)
    hashes = batch.result_hashes()
    found: NDArray[np.bool_] = repeated[np.searchsorted(repeated, hashes) % len(repeated)] == hashes
    return found


def survey(passes: Passes) -> Survey:
    def request(reading: Reading) -> Request:
        clues = reading.layout.findings.clues
        return reading.request(values=False, also=tuple(clue.at for clue in clues))

    counts = list(passes.run("Reading ids", request, _count))
    rows, empty = sum(each.rows for each in counts), sum(each.empty for each in counts)
    totals = [place for each in counts for place in each.totals]
    if not rows:
        raise InputError("The table has no row with an id. Give at least one row of results.")
    hashes = np.concatenate([each.hashes for each in counts])
    seen = sum((each.seen for each in counts), Sightings())
    del counts
    hashes.sort()
    repeated = np.unique(hashes[1:][hashes[1:] == hashes[:-1]])
    if len(repeated):
        _check_repeats(passes, repeated)
    notes = [f"Passed over {counted(empty, 'empty row')}."] if empty else []
    if totals:
        notes.append(f"Passed over totals at {'; '.join(totals[:8])}. --totals keep keeps them.")
    doubts = seen.doubts(passes.readings[0].options, has_repeats=bool(len(repeated)))
    return Survey(rows, repeated, seen.runs(), tuple(notes), tuple(doubts))


def _count(batches: Iterator[RowBatch]) -> Iterator[_Count]:
    """Only a label at the end of its file marks totals for sure."""
    first_total: tuple[int, str] | None = None
    for batch in batches:
        examples, totals = batch.examples(values=False), batch.chunk.rows[batch.totals()].tolist()
        places = [f"row {row} of {batch.part}" for row in totals]
        if batch.reading.options.totals is None:
            first_total = first_total or next(zip(totals, places, strict=True), None)
            if first_total and len(examples) and examples.chunk.rows[-1] > first_total[0]:
                raise totals_in_doubt(first_total[1], "has a label such as Total or Mean")
            if batch.layout.totals_row in totals and not batch.labelled_totals().any():
                raise totals_in_doubt(places[-1], "holds the sums or means of the rows above it")
        hashes = examples.result_hashes() if batch.layout.id else np.empty(0, dtype=np.uint64)
        empty = len(batch) - len(examples) - len(totals)
        yield _Count(len(examples), empty, places, hashes, Sightings.of(examples))


def totals_in_doubt(place: str, why: str) -> InputError:
    return InputError(
        f"The table may have totals: {place} {why}. Pass over such rows with "
        "--totals skip, or if they are examples, say --totals keep."
    )


def _check_repeats(passes: Passes, repeated: Hashes) -> None:
    """Refuse to average rows that share an id, where they may not be repeats of one result."""
    layouts = [reading.layout for reading in passes.readings]
    if not any(layout.guessed_id or layout.guessed_parts or layout.watched for layout in layouts):
        return

    def request(reading: Reading) -> Request:
        return reading.request(values=False, also=reading.layout.watched)

    def look(batches: Iterator[RowBatch]) -> Iterator[tuple[str | None, pl.DataFrame]]:
        for batch in batches:
            batch = batch.examples(values=False)
            batch, layout = batch.where(is_repeated(batch, repeated)), batch.layout
            if len(batch) and layout.guessed_id:
                raise _unsure_id(batch)
            cells: dict[str | None, pl.Series] = {
                layout.header[at]: batch.key(at) for at in layout.watched
            }
            if layout.guessed_parts:
                cells[None] = pl.repeat(batch.part, len(batch), eager=True)
            for name, column in cells.items():
                pairs = pl.DataFrame({"result": batch.result_hashes(), "cell": column.hash()})
                yield name, pairs.group_by("result", "cell").len()

    seen: dict[str | None, list[pl.DataFrame]] = {}
    for name, pairs in passes.run("Checking repeats", request, look):
        seen.setdefault(name, []).append(pairs)
    if None in seen and _varies(pl.concat(seen.pop(None))):
        raise InputError(
            "The files have the same columns and share ids. If each holds another model, say "
            "--files candidates; if they are runs or parts of the same ones, say --files parts."
        )
    if varying := [name for name, pieces in seen.items() if _is_a_factor(pl.concat(pieces))]:
        raise InputError(
            f"Rows with the same id differ in {listed(varying)}, so they may not be repeats. If "
            "that names the candidate, give it to --candidate; if it identifies the example, give "
            "it to --id, with a second --id only if it takes both columns to tell examples apart; "
            "if the rows are repeats, say --repeats mean or --repeats all."
        )


def _varies(pairs: pl.DataFrame) -> bool:
    return pairs.select("result", "cell").n_unique() > pairs["result"].n_unique()


def _is_a_factor(pairs: pl.DataFrame) -> bool:
    """It varies between repeats and, unlike free text or a timing, takes few values."""
    return _varies(pairs) and pairs["cell"].n_unique() <= max(2, pairs["len"].sum() / 2)


def _unsure_id(batch: RowBatch) -> InputError:
    at = batch.layout.id[0]
    return InputError(
        as_message(f"The value {quoted(batch.keys((at,))[0])} at {batch.place(0, at)} ")
        + "occurs in other rows too. "
        + three_readings(batch.layout.header[at])
        + " reset_index(drop=True) drops a frame's index." * (FRAME in batch.part)
    )
