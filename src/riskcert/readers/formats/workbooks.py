"""Excel workbooks."""

import re
from dataclasses import replace

import fastexcel
import polars as pl

from riskcert.certificate.reading import ReadOptions
from riskcert.errors import InputError, refusal
from riskcert.messages import listed, quoted
from riskcert.readers import limits
from riskcert.readers.cells import are_values
from riskcert.readers.formats.headers import LOOKAHEAD, find_header
from riskcert.readers.formats.sources import Source, readable
from riskcert.readers.formats.streams import Archive
from riskcert.readers.sheets import Sheet, series_reader

_CELL = re.compile(rb"""\br=["']([A-Z]{1,7})(\d{1,10})["']""")
_STYLES = "xl/styles.xml"
_PERCENT_STYLE = re.compile(rb'<(\w+:)?xf [^>]*numFmtId="(9|10)"|formatCode="[^"]*[0#] ?%')


def workbook_sheet(source: Source, options: ReadOptions) -> Sheet:
    name = source.name
    with Archive(source) as archive:
        _check_size(archive)
        styles = archive.read(_STYLES) if _STYLES in archive.names else b""
    with readable(name, fastexcel.FastExcelError, kind="a workbook"):
        book = fastexcel.read_excel(source.path.read_bytes())
        sheet = _chosen_sheet(name, book, options.sheet)
        columns = _columns(book, sheet)
    top = pl.DataFrame(columns).head(LOOKAHEAD).fill_null("").rows()
    header = find_header(name, top, options.header)
    notes = [f"{name}: read the sheet {quoted(sheet)}."] if len(book.sheet_names) > 1 else []
    data = [column.slice(header.rows_before_data) for column in columns]
    read = series_reader(data, header.rows_before_data + 1)
    table = Sheet.of(name, header.names, read, (*notes, *header.notes))
    return replace(table, shows_percentages=bool(_PERCENT_STYLE.search(styles)))


def _check_size(archive: Archive) -> None:
    """The parser allocates the whole rectangle up to the furthest cell."""
    for member in archive.names:
        if not member.endswith(".xml"):
            continue
        cells = rows = columns = 0
        for found in _CELL.finditer(archive.read(member)):
            column = 0
            for letter in found[1]:
                column = 26 * column + letter - ord("A") + 1
            cells, rows, columns = cells + 1, max(rows, int(found[2])), max(columns, column)
        if limits.too_sparse(rows * columns, cells):
            raise InputError(
                f"{archive.source.name} has {cells:,} cells spread over {rows:,} rows and "
                f"{columns:,} columns, which is past the limit. Delete the stray cells."
            )


def _chosen_sheet(name: str, book: fastexcel.ExcelReader, wanted: str | None) -> str:
    """The one that the user named, or else the only one that could hold a table of results."""
    if wanted is not None:
        fitting = [each for each in book.sheet_names if each.casefold() == wanted.casefold()]
    else:
        tops = {
            each: pl.DataFrame(
                book.load_sheet(each, header_row=None, n_rows=LOOKAHEAD, dtypes="string")
            )
            for each in book.sheet_names
        }
        fitting = [each for each, top in tops.items() if _could_be_results(top)] or book.sheet_names
    if len(fitting) != 1:
        sheets = listed(book.sheet_names)
        raise refusal(
            "{name} has the sheets {all}. Choose one with {sheet=}.", name=name, all=sheets
        )
    return fitting[0]


def _could_be_results(top: pl.DataFrame) -> bool:
    cells = [cell for row in top.rows() for cell in row if cell]
    return sum(are_values(cells)) > 1 or (top.width > 1 and len(cells) > 8)


def _columns(book: fastexcel.ExcelReader, sheet: str) -> list[pl.Series]:
    """Every cell as text. The parser rounds the numbers that it spells, so those are read apart."""
    texts, numbers = (
        pl.DataFrame(book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind))
        for kind in ("string", "float")
    )
    return [
        number.cast(pl.String).zip_with(_is_rounded(text, number), text).alias(str(at))
        for at, (text, number) in enumerate(zip(texts, numbers, strict=True))
    ]


def _is_rounded(text: pl.Series, number: pl.Series) -> pl.Series:
    return (text.cast(pl.Float64, strict=False) != number).fill_null(False)
