"""Repeats that the ids hide: every row has its own id, but runs are numbered or questions recur."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from riskcert.certificate.reading import ReadOptions
from riskcert.evidence.doubts import Doubt
from riskcert.messages import quoted
from riskcert.readers.cells import as_identity
from riskcert.readers.rows.batches import RowBatch


@dataclass(frozen=True)
class Sightings:
    """For each clue's name and kind, the hashes of its filled cells, their results and owners."""

    cells: dict[tuple[str, str], pl.DataFrame] = field(default_factory=dict)

    @classmethod
    def of(cls, batch: RowBatch) -> "Sightings":
        layout = batch.layout
        cells: dict[tuple[str, str], pl.DataFrame] = {}
        if layout.findings.clues:
            owners = batch.owner_hashes().copy()
            results = batch.result_hashes() if layout.id else None
        for clue in layout.findings.clues:
            keys = as_identity(batch.key(clue.at))
            frame = pl.DataFrame({"owner": owners, "cell": keys.hash()})
            frame = frame.with_columns(result=pl.lit(results, pl.UInt64))
            cells[layout.header[clue.at], clue.kind] = frame.filter(keys != "")
        return cls(cells)

    def __add__(self, other: "Sightings") -> "Sightings":
        shared = self.cells.keys() & other.cells.keys()
        both = {clue: self.cells[clue].vstack(other.cells[clue]) for clue in shared}
        return Sightings(self.cells | other.cells | both)

    def latest(self, rows: int) -> "Sightings":
        return Sightings({clue: frame.tail(rows) for clue, frame in self.cells.items()})

    def runs(self) -> tuple[str, float] | None:
        """A column that tells an example's repeats apart, and its values for each candidate."""
        for (name, kind), cells in self.cells.items():
            if kind == "run" and cells.n_unique(["result", "cell"]) > cells["result"].n_unique():
                return name, cells.n_unique(["owner", "cell"]) / cells["owner"].n_unique()
        return None

    def judged(self, options: ReadOptions, *, has_repeats: bool) -> tuple[list[str], list[Doubt]]:
        """Notes where n only may be too large, and doubts where it likely is."""
        notes, doubts = [], []
        for (name, kind), cells in () if options.cluster else self.cells.items():
            cells = cells if cells["result"].has_nulls() else cells.unique()
            results = len(cells) if cells["result"].has_nulls() else cells["result"].n_unique()
            times = cells.group_by("owner", "cell").len()["len"].to_numpy()
            owners, shown = cells["owner"].n_unique(), quoted(name)
            if not owners < len(times) < results:
                continue
            shared = f"Rows that count as different examples share values of {shown}."
            if kind == "run":
                text = (
                    f"The column {shown} suggests repeats, but no id occurs twice. Name the column "
                    "that identifies the example with --id, or if every row is a different "
                    f"example, say --ignore {shown}."
                )
                doubts += [] if has_repeats or options.id else [Doubt(text, grave=True)]
            elif kind == "named question" and 2 * len(times) <= results and not options.id:
                doubts.append(Doubt(f"{shared} {three_readings(shown)}", grave=True))
            elif _recur_like_questions(kind, times, len(times) / owners):
                doubts.append(Doubt(f"{shared} {three_readings(shown)}"))
            elif kind in ("named question", "key"):
                notes.append(f"{shared} If they were drawn in such groups, say --cluster {shown}.")
        return notes, doubts


def _recur_like_questions(kind: str, times: np.ndarray, values: float) -> bool:
    """A question comes a few times, as most others do. A category is one of few, and comes often.

    The less a column's cells look like a question, the more regular its repeats must be.
    """
    if np.mean(times > 1) < 1 / 3:
        return False
    if kind.endswith("question"):
        return True
    regular = np.mean(times == np.median(times)) > 0.8 and times.mean() <= values
    return bool(values >= 10 and times.mean() <= 32 and (regular or kind != "code"))


def three_readings(name: str) -> str:
    return (
        f"If those are repeats of one example, say --id {name}; if they are related examples, "
        f"--cluster {name}; if they are independent, --ignore {name}."
    )
