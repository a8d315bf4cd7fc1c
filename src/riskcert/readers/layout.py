"""The roles of a table's columns."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Layout:
    """Columns by position. A long table has `candidate`; a wide one has `names` for its `values`.

    `guessed_id` is set where nothing but its place made a column the id, so repeats prove nothing.
    `numbered` ids are a saved row index, which a split must not tell from no index.
    `watched` columns must not differ between an example's repeats.
    `telltales` may show repeats that the ids hide.
    `guessed_parts` is set where nothing says that files with these columns are not rivals.
    `totals_in` are the columns where a totals row has its label; `totals_row` has none.
    """

    header: tuple[str, ...]
    values: tuple[int, ...]
    names: tuple[str, ...] = ()
    id: tuple[int, ...] = ()
    candidate: tuple[int, ...] = ()
    cluster: int | None = None
    label: int | None = None
    guessed_id: bool = False
    numbered: bool = False
    watched: tuple[int, ...] = ()
    telltales: tuple[int, ...] = ()
    guessed_parts: bool = False
    totals_in: tuple[int, ...] = ()
    totals_row: int | None = None
    notes: tuple[str, ...] = ()
