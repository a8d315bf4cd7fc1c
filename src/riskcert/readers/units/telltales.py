"""Repeats that the ids hide: every row has its own id, but runs are numbered or questions recur."""

from collections.abc import Iterator

import polars as pl

from riskcert.errors import InputError
from riskcert.readers.cells import as_identity
from riskcert.readers.columns.names import Role, plain, role_of
from riskcert.readers.sheets import Request
from riskcert.readers.units.batches import Passes, Reading, RowBatch
from riskcert.readers.wording import quoted


def check_telltales(passes: Passes, *, has_repeats: bool) -> list[str]:
    """Refuse where n is likely too large, and return notes where it only may be."""
    if not any(reading.layout.telltales for reading in passes.readings):
        return []
    seen: dict[str, list[pl.DataFrame]] = {}
    for name, cells in passes.run("Seeking hidden repeats", _request, _filled_cells):
        seen.setdefault(name, []).append(cells)
    reading, notes = passes.readings[0], []
    for name, pieces in seen.items():
        cells, shown, role = pl.concat(pieces), quoted(name), role_of(name)
        results = cells["result"].n_unique() if reading.layout.id else len(cells)
        values = cells.select("owner", "cell").n_unique()
        if not cells["owner"].n_unique() < values < results:
            continue
        if role is Role.RUN:
            if not (has_repeats or reading.options.id):
                raise InputError(
                    f"The column {shown} suggests repeats, but no id occurs twice. Name the column "
                    "that identifies the example with --id, or if every row is a different "
                    f"example, say --ignore {shown}."
                )
        elif (
            (role is not Role.OTHER_ID or plain(name) == "task_id")
            and 2 * values <= results
            and not reading.options.id
        ):
            raise InputError(
                f"Rows that would count as different examples share values of {shown}. "
                + three_readings(shown)
            )
        else:
            notes.append(
                f"Different examples share values of {shown}. If such examples are not "
                "independent, give it to --cluster."
            )
    return notes


def three_readings(name: str) -> str:
    return (
        f"If those are repeats of one example, say --id {name}; if they are related examples, "
        f"--cluster {name}; if they are independent, --ignore {name}."
    )


def _request(reading: Reading) -> Request:
    return reading.request(values=False, also=reading.layout.telltales)


def _filled_cells(batches: Iterator[RowBatch]) -> Iterator[tuple[str, pl.DataFrame]]:
    for batch in batches:
        batch = batch.examples(values=False)
        owners = batch.owner_hashes().copy()
        results = batch.result_hashes() if batch.layout.id else owners
        for at in batch.layout.telltales:
            keys = as_identity(batch.key(at))
            cells = pl.DataFrame({"owner": owners, "result": results, "cell": keys.hash()})
            yield batch.layout.header[at], cells.filter(keys != "")
