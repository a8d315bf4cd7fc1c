"""The formats in which a table may be saved."""

from riskcert.errors import InputError
from riskcert.readers.formats import npy
from riskcert.readers.formats.delimited import delimited_sheet
from riskcert.readers.formats.documents import json_values, records_sheet
from riskcert.readers.formats.parquet import parquet_sheet
from riskcert.readers.formats.recognition import Format, Glance, recognise
from riskcert.readers.formats.streams import Archive
from riskcert.readers.formats.workbooks import workbook_sheet
from riskcert.readers.sheets import Sheet


def _workbook(seen: Glance) -> Sheet:
    with Archive(seen.source) as archive:
        return workbook_sheet(archive, seen.options)


def _json(seen: Glance) -> Sheet:
    values = json_values(seen.source, seen.options.encoding)
    return records_sheet(seen.source.name, values, first_row=1)


TABLE_FORMATS: tuple[Format[Sheet], ...] = (
    Format(
        "Parquet",
        lambda seen: seen.start.startswith(b"PAR1"),
        lambda seen: parquet_sheet(seen.source, seen.options),
    ),
    Format(
        ".npy",
        lambda seen: seen.start.startswith(npy.MAGIC),
        lambda seen: npy.array_sheet(seen.source),
    ),
    Format("xlsx", lambda seen: "xl/workbook.xml" in seen.members, _workbook),
    Format("JSON", lambda seen: seen.is_json, _json),
    Format(
        "CSV", lambda seen: seen.is_text, lambda seen: delimited_sheet(seen.source, seen.options)
    ),
)


def open_sheet(glance: Glance) -> Sheet:
    if (known := recognise(TABLE_FORMATS, glance)) is None:
        raise InputError(
            f"{glance.source.name} is not in a format that riskcert reads. Save it as one of "
            f"{', '.join(each.name for each in TABLE_FORMATS)}; unpack an archive first."
        )
    return known.open(glance)
