"""Feeding a stream of lines to a monitor, with a state that is whole at every moment."""

import dataclasses
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec.structs import asdict, replace

from riskcert.certificate.document import Certificate
from riskcert.certificate.reading import ReadOptions
from riskcert.errors import InputError, with_flags
from riskcert.evidence.blocks import to_block
from riskcert.monitoring.layout import Layout, find_layout, opening_size
from riskcert.monitoring.lines import LineParser, Lines
from riskcert.monitoring.repeats import IdWindow, id_hashes
from riskcert.monitoring.sequence import Numbering, sift
from riskcert.monitoring.sources import GrowingFile, Source
from riskcert.monitoring.state import Bookmark, load_state, save_state
from riskcert.monitoring.target import Target, Verdict
from riskcert.monitoring.tracker import LEADERS_LISTED, Settings, Tracker
from riskcert.readers.arrays import table_scale
from riskcert.readers.cells import Notation
from riskcert.rules.budget import Budget
from riskcert.rules.selection.priors import Weights

_SAVE_SECONDS = 0.5
_BAD_LINES_NAMED = 10
_MOST_UNPLACED = 1000
# A slice and the arrays made from it stay in the processor's cache.
_SLICE_CELLS = 1 << 15
_FLAGS = {"loss_range": "--range", "direction": "--scores or --losses"}


@dataclass(frozen=True, kw_only=True)
class Request:
    """What the user asked for. Only the target and the missing rule may change on resuming."""

    reading: ReadOptions
    target: Target
    budget: Budget
    prior: Weights | None = None
    tried: int | None = None
    sequence: str | None = None
    state: Path | None = None

    def __post_init__(self) -> None:
        # A wrong option is refused now, not when the first line arrives.
        scale = table_scale(self.reading)
        self.target.verdict(Tracker(Settings.chosen(["any"], self.budget, scale, None, self.tried)))

    def certificate(self, tracker: Tracker, verdict: Verdict) -> Certificate:
        """Ruling a target out takes a lower bound for every candidate, so all are then listed."""
        listed = len(tracker.settings.names) if verdict == "ruled out" else LEADERS_LISTED
        reading = (
            replace(self.reading, missing="worst") if tracker.summary.missing else self.reading
        )
        return tracker.certificate(self.target.predictor, listed=listed, reading=reading)

    def settings(self, names: tuple[str, ...]) -> Settings:
        return Settings.chosen(
            names, self.budget, table_scale(self.reading), self.prior, self.tried
        )

    @property
    def fixed_reading(self) -> ReadOptions:
        scale = table_scale(self.reading)
        return replace(self.reading, missing="refuse", loss_range=(scale.low, scale.high))


class Session:
    """One run over a source. `step` does a little work and never waits for long."""

    def __init__(self, source: Source, request: Request, note: Callable[[str], None]) -> None:
        self._source, self._request, self._note = source, request, note
        self._notation = Notation(table_scale(request.reading), request.reading.decimal)
        self.tracker: Tracker | None = None
        self.verdict: Verdict = "undecided"
        self.numbering = Numbering()
        self.replayed = self.bad_lines = self._too_little = 0
        self._layout: Layout | None = None
        self._parser: LineParser | None = None
        self._window = IdWindow()
        self._unsaved, self._saved_at = False, -np.inf
        if request.state is not None and request.state.exists():
            self._resume(request.state)

    @property
    def n(self) -> int:
        return self.tracker.summary.n if self.tracker else 0

    @property
    def finished(self) -> bool:
        return self.verdict != "undecided" or self._source.ended

    def step(self) -> None:
        """Count the lines that have arrived, up to a verdict or a bad line."""
        if data := self._source.whole_lines(beyond=self._too_little):
            if self._parser is None or self.tracker is None:
                self._begin(data)
            else:
                self._count(self.tracker, self._parser(data))
        if time.monotonic() - self._saved_at >= _SAVE_SECONDS:
            self.save()

    def save(self) -> None:
        """Before the first row there is nothing to keep, so every option may still change."""
        if self._unsaved and self._request.state and self.tracker and self.n and self._layout:
            source = self._source
            bookmark = Bookmark(
                reading=self._request.fixed_reading,
                layout=self._layout,
                prefix=source.prefix if isinstance(source, GrowingFile) else None,
                numbering=self.numbering,
                recent_ids=self._window.saved(),
            )
            save_state(self._request.state, self.tracker, bookmark)
            self._unsaved, self._saved_at = False, time.monotonic()

    def _resume(self, path: Path) -> None:
        tracker, bookmark = load_state(path)
        source, request = self._source, self._request
        if bookmark is None or (bookmark.prefix is not None) != isinstance(source, GrowingFile):
            origin = "Python" if bookmark is None else "a file" if bookmark.prefix else "a pipe"
            raise InputError(
                f"The rows in {path} came from {origin}, so nothing says which rows of "
                f"{source.name} are new. Resume it in the same way, or name a new state file."
            )
        _check_unchanged(path, tracker.settings, bookmark, request)
        self._layout, self.numbering = bookmark.layout, bookmark.numbering
        if bookmark.prefix is not None and isinstance(source, GrowingFile):
            source.resume(bookmark.prefix)
            self._parser = LineParser(bookmark.layout, self._notation)
        else:
            self.numbering = replace(self.numbering, latest=None)
        if bookmark.recent_ids and not self._window.restore(bookmark.recent_ids):
            self._note(
                f"The ids in {path} were hashed by another version of Polars or on another "
                "platform, so a repeat of one of them will not be seen."
            )
        last = self.numbering.last
        after = "" if last is None else f", up to number {last}"
        self._note(f"Resumed from {path}: {tracker.summary.n} rows are counted{after}.")
        self._adopt(tracker)

    def _begin(self, data: bytes) -> None:
        source, request = self._source, self._request
        piped = not isinstance(source, GrowingFile)
        layout = find_layout(
            data, source.name, request.reading, request.sequence, self._layout, piped=piped
        )
        self._too_little = 0 if layout else len(data)
        if layout is None:
            return
        if request.state and layout.sequence is None and piped:
            raise InputError(
                f"To resume {source.name} with no row lost or counted twice, each row needs a "
                "sequence number. Add a column of consecutive whole numbers and name it with "
                "--sequence, or monitor a file."
            )
        if self.tracker is None:
            self._adopt(Tracker(request.settings(layout.names)))
            self._note(layout.describe(source.name))
        self._parser = LineParser(layout, self._notation)
        size = opening_size(data, layout)
        source.take(size, data.count(b"\n", 0, size))
        self._layout, self._unsaved = self._layout or layout, True

    def _adopt(self, tracker: Tracker) -> None:
        self.tracker, self.verdict = tracker, self._request.target.verdict(tracker)

    def _count(self, tracker: Tracker, lines: Lines) -> None:
        worst = self._request.reading.missing == "worst"
        new, error, sifted = np.ones(len(lines.values), dtype=np.bool_), None, None
        if lines.numbers is not None:
            if (sifted := sift(self.numbering, lines.numbers)) is None:
                self._wait_for_a_number(lines, worst=worst)
                return
            new, error, self._too_little = sifted.new, sifted.fault, 0
        stopping = (lines.impossible if worst else lines.flawed)[: len(new)] & new
        if stopping.any():
            new = new[: stopping.argmax()]
            error = lines.complaint(len(new))
        if lines.ids:
            watched = new & ~lines.anonymous[: len(new)]
            hashes = _chosen(id_hashes(lines.ids), watched)
            if (repeat := self._window.first_repeat(hashes)) is not None:
                new = new[: np.flatnonzero(watched)[repeat]]
                error = lines.repetition(len(new))

        added = self._add(tracker, _chosen(lines.values, new))
        if self.verdict != "undecided":
            new, error = new[: np.flatnonzero(new)[added - 1] + 1], None
        stop = len(new)
        if sifted:
            self.numbering = sifted.after(stop)
        if lines.ids:
            self._window.add(hashes[: np.count_nonzero(watched[:stop])])
        self.replayed += stop - added
        self._name_bad_lines(lines, np.flatnonzero(lines.flawed[:stop] & new))
        self._source.take(lines.size_of(stop), stop)
        self._unsaved = True
        if error:
            raise InputError(f"{self._place(0)}: {with_flags(error)}")

    def _wait_for_a_number(self, lines: Lines, *, worst: bool) -> None:
        """Bad lines that open a stream may have been counted before. The next number tells."""
        if not worst:
            raise InputError(f"{self._place(0)}: {lines.complaint(0)}")
        if self._source.ended or len(lines.values) > _MOST_UNPLACED:
            raise InputError(
                f"{self._place(0)}: {lines.fault(0)}, and no sequence number follows to say which "
                "row it is. Correct the line, or send a numbered row before or after it."
            )
        self._too_little = len(lines.data)

    def _add(self, tracker: Tracker, values: np.ndarray) -> int:
        """Add rows up to the first that decides the target, and say how many."""
        added, most = 0, max(16, _SLICE_CELLS // values.shape[1])
        while True:
            self.verdict, count = self._request.target.look(tracker, values[added:])
            if not count:
                return added
            for start in range(added, added + count, most):
                rows = values[start : min(start + most, added + count)]
                block = to_block(rows, self._notation.scale, allow_missing=True)
                tracker.summary += tracker.summarise(block)
            added += count

    def _name_bad_lines(self, lines: Lines, rows: np.ndarray) -> None:
        for row in rows[: max(0, _BAD_LINES_NAMED - self.bad_lines)].tolist():
            self._note(f"{self._place(row)}: {lines.fault(row)}. It counts as the worst result.")
        self.bad_lines += len(rows)

    def _place(self, row: int) -> str:
        return f"Line {self._source.lines_taken + row + 1} of {self._source.name}"


def _chosen(rows: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The mask may end early. Nothing is copied if it leaves nothing out."""
    rows = rows[: len(wanted)]
    return rows if wanted.all() else rows[wanted]


def _check_unchanged(path: Path, saved: Settings, bookmark: Bookmark, request: Request) -> None:
    def refuse(flag: str, detail: str) -> InputError:
        return InputError(
            f"{path} was started with another {flag}{detail}. Settings must be fixed before the "
            "data: resume with those it was started with, or start a new monitor on fresh rows."
        )

    numbered = bookmark.layout.sequence
    sequence = None if numbered is None else bookmark.layout.columns[numbered]
    before = asdict(bookmark.reading) | {"delta": saved.delta, "attempts": saved.attempts}
    now = asdict(request.fixed_reading) | dataclasses.asdict(request.budget)
    before["sequence"], now["sequence"] = sequence, request.sequence or sequence
    for name, value in before.items():
        if now[name] != value:
            raise refuse(_FLAGS.get(name, f"--{name}"), f": {value!r}, not {now[name]!r}")
    asked = request.settings(saved.names)
    if (asked.prior_origin, asked.prior) != (saved.prior_origin, saved.prior):
        raise refuse("--prior or --tried", "")
