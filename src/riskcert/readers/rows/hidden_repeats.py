"""What all the rows show of the unused columns: above all, repeats that the ids hide."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from riskcert.certificate.reading import ReadOptions
from riskcert.evidence.doubts import Doubt
from riskcert.messages import Message, Option, listed, say
from riskcert.readers.cells import as_identity
from riskcert.readers.columns.doubts import is_sampled
from riskcert.readers.rows.batches import RowBatch

_NO_LABEL = ["none", "error", "timeout", "missing"]
_FAULTS = {
    "weight": "The column {name!r} looks like weights, and riskcert bounds only a plain mean, "
    "which can be far from the weighted one. If the plain mean is what you want, give "
    "{ignore=name}.",
    "split": "The column {name!r} marks some rows as training rows, and a model does better on "
    "those than on new ones. Delete them, or if no candidate was trained on them, give "
    "{ignore=name}.",
    "label": "Some labels in {name!r} say None, error, timeout or missing, and a prediction that "
    "says the same would count as right. If that is a class, give {keep=name}. If it "
    "means no label, empty those cells and give {missing='worst'}.",
}
_CHANCE = 0.02
"""The share of rows that clusters may have in common by chance, as two queries find one passage."""


@dataclass(frozen=True)
class Sightings:
    """For each clue's name and kind, hashes of each row's candidate, example and cell.

    The example is null without ids, and the cell is null where it is empty.
    """

    cells: dict[tuple[str, str], pl.DataFrame] = field(default_factory=dict)

    @classmethod
    def of(cls, batch: RowBatch) -> "Sightings":
        layout = batch.layout
        if not layout.findings.clues:
            return cls()
        examples = batch.identities(layout.id).hash() if layout.id else None
        rows = pl.DataFrame({"owner": batch.owner_hashes().copy()})
        rows = rows.with_columns(example=pl.lit(examples, pl.UInt64))
        cells: dict[tuple[str, str], pl.DataFrame] = {}
        for clue in layout.findings.clues:
            keys = as_identity(batch.key(clue.at))
            if clue.kind == "split":
                keys = keys.str.starts_with("train").cast(pl.String)
            frame = rows.with_columns(cell=pl.when(keys != "").then(keys.hash()))
            if clue.kind == "label":
                frame = frame.filter(keys.is_in(_NO_LABEL))
            cells[layout.header[clue.at], clue.kind] = frame
        return cls(cells)

    def __add__(self, other: "Sightings") -> "Sightings":
        shared = self.cells.keys() & other.cells.keys()
        both = {clue: self.cells[clue].vstack(other.cells[clue]) for clue in shared}
        return Sightings(self.cells | other.cells | both)

    def _of_kind(self, *kinds: str) -> Iterator[tuple[str, str, pl.DataFrame]]:
        return ((name, kind, rows) for (name, kind), rows in self.cells.items() if kind in kinds)

    def runs(self) -> tuple[str, float] | None:
        """A column that tells an example's repeats apart, and its values for each candidate."""
        for name, _, rows in self._of_kind("run"):
            rows = rows.drop_nulls("cell")
            if rows.n_unique() > rows.n_unique(["owner", "example"]) and not _lacks_ids(rows):
                return name, rows.n_unique(["owner", "cell"]) / rows["owner"].n_unique()
        return None

    def doubts(self, options: ReadOptions, *, has_repeats: bool) -> list[Doubt]:
        found = [
            Doubt(say(_FAULTS[kind], name=name), grave=True)
            for name, kind, rows in self._of_kind(*_FAULTS)
            if (len(rows) if kind == "label" else _varies(rows))
        ]
        if options.cluster or "independent" in options.assume:
            return found
        if groups := {
            name: rows
            for name, kind, rows in self._of_kind("key", "phrase", "code")
            if is_sampled(kind, _sizes(rows), rows["owner"].n_unique())
        }:
            counts_runs = options.repeats == "all" or any(e.reduces_runs for e in options.measures)
            return [*found, _clustered(groups, lacks_runs=counts_runs and not has_repeats)]
        if not (has_repeats or options.id):
            found += [_rerun(name) for name, _, rows in self._of_kind("run") if len(_sizes(rows))]
        return found


def _lacks_ids(rows: pl.DataFrame) -> bool:
    return rows["example"].has_nulls()


def _varies(rows: pl.DataFrame) -> bool:
    return rows.n_unique(["owner", "cell"]) > rows["owner"].n_unique()


def _sizes(rows: pl.DataFrame) -> NDArray[np.int64]:
    """How many of one candidate's examples have each value. Empty unless values vary and recur."""
    filled = rows.drop_nulls("cell")
    filled = filled if _lacks_ids(filled) else filled.unique()
    sizes = filled.group_by("owner", "cell").len()["len"].to_numpy().astype(np.int64)
    results = len(filled) if _lacks_ids(filled) else filled.n_unique(["owner", "example"])
    return sizes if filled["owner"].n_unique() < len(sizes) < results else sizes[:0]


def _clustered(groups: dict[str, pl.DataFrame], *, lacks_runs: bool) -> Doubt:
    """The coarsest grouping is true for all of them, if the others lie within it."""
    name = min(groups, key=lambda each: groups[each]["cell"].n_unique())
    rows, sizes = groups[name], _sizes(groups[name])
    if lacks_runs:
        text = say("No id occurs twice, but values of {name!r} do. ", name=name)
        return Doubt(text + three_readings(name), grave=True)
    # The most by which the mean over clusters can differ from the mean over examples.
    gap = np.abs(sizes / sizes.sum() - 1 / len(sizes)).sum() / 2
    if rows["cell"].has_nulls():
        why = "but some of its cells are empty"
    elif not _lacks_ids(rows) and rows.n_unique(["example", "cell"]) > rows["example"].n_unique():
        why = "but one example has several"
    elif others := [each for each in groups if not _lies_within(groups[each], rows)]:
        why = f"and other rows share values of {listed(others)}"
    elif sizes.max() >= 5 * np.median(sizes) and gap > 0.05:
        why = "some far more than others, so a mean over its values is no mean over examples"
    else:
        text = say(
            "Different examples share values of {name!r}, so each value counts once, as a cluster. "
            "If the examples are independent, give {ignore=name} or {assume='independent'}.",
            name=name,
        )
        return Doubt(text, reading=(Option("cluster", name),))
    text = say(
        "Different examples share values of {name!r}, {why}. Name the column whose values were "
        "drawn independently with {cluster=}. If the examples were, give {assume='independent'}.",
        name=name,
        why=why,
    )
    return Doubt(text, grave=True)


def _lies_within(inner: pl.DataFrame, outer: pl.DataFrame) -> bool:
    if len(inner) != len(outer):  # they come from different files
        return False
    pairs = pl.DataFrame({"inner": inner["cell"], "outer": outer["cell"]}).drop_nulls()
    spanning = pairs.select((pl.col("outer").n_unique().over("inner") > 1).mean()).item()
    return bool(spanning <= _CHANCE)


def _rerun(name: str) -> Doubt:
    text = say(
        "The column {name!r} suggests repeats, but no id occurs twice. Name the column that "
        "identifies the example with {id=}, or if every row is a different example, give "
        "{ignore=name}.",
        name=name,
    )
    return Doubt(text, grave=True)


def three_readings(name: str) -> Message:
    return say(
        "If those are repeats of one example, give {id=name}; if they are related examples, "
        "{cluster=name}; if they are independent, {ignore=name}.",
        name=name,
    )
