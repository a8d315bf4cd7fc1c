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
from riskcert.errors import InputError
from riskcert.evidence.blocks import to_block
from riskcert.monitoring.dropping import drop_hopeless, next_look, reason
from riskcert.monitoring.feeds import Feed, GrowingFile
from riskcert.monitoring.repeats import WINDOW
from riskcert.monitoring.review import Review
from riskcert.monitoring.sequence import Numbering, sift
from riskcert.monitoring.state import Bookmark, load_state, save_state
from riskcert.monitoring.target import Target, Verdict
from riskcert.monitoring.tracker import LEADERS_LISTED, Settings, Tracker
from riskcert.readers.arrays import table_scale
from riskcert.readers.rows.survey import totals_in_doubt
from riskcert.readers.streaming import (
    LineReader,
    Lines,
    StreamLayout,
    bytes_in,
    open_stream,
    resumed_size,
)
from riskcert.rules.assembly import with_gate
from riskcert.rules.budget import Budget
from riskcert.rules.selection.priors import Weights

_SAVE_SECONDS = 0.5
_BAD_LINES_NAMED = 10
# In fewer rows, a chance pattern could pass for a grave doubt.
_FIRST_REVIEW = 64
_MOST_UNPLACED = 1000
# A slice and the arrays made from it stay in the processor's cache.
_SLICE_CELLS = 1 << 15
_FLAGS = {"loss_range": "--range", "direction": "--scores or --losses"}


@dataclass(frozen=True, kw_only=True)
class Assignment:
    """What the user asked for. Only the target and the missing rule may change on resuming."""

    reading: ReadOptions
    target: Target
    budget: Budget
    prior: Weights | None = None
    tried: int | None = None
    baseline: str | None = None
    sequence: str | None = None
    state: Path | None = None

    def __post_init__(self) -> None:
        # A wrong option is refused now, not when the first line arrives.
        scale = table_scale(self.reading)
        self.target.verdict(Tracker(Settings.chosen(["any"], self.budget, scale, None, self.tried)))

    def settings(self, names: tuple[str, ...]) -> Settings:
        return Settings.chosen(
            names, self.budget, table_scale(self.reading), self.prior, self.tried, self.baseline
        )

    @property
    def fixed_reading(self) -> ReadOptions:
        scale = table_scale(self.reading)
        return replace(
            self.reading, missing="refuse", strict=False, loss_range=(scale.low, scale.high)
        )


class Session:
    """One run over a feed. `step` does a little work and never waits for long."""

    def __init__(self, feed: Feed, asked: Assignment, note: Callable[[str], None]) -> None:
        self._feed, self._asked, self._note = feed, asked, note
        self.tracker: Tracker | None = None
        self.verdict: Verdict = "undecided"
        self.numbering = Numbering()
        self.replayed = self.bad_lines = self._too_little = 0
        self._review: Review | None = None
        self._begun = False
        self._judged, self._next_review = 0, _FIRST_REVIEW if feed.follow else 0
        self._unsaved, self._saved_at = False, -np.inf
        if asked.state is not None and asked.state.exists():
            self._resume(asked.state)

    @property
    def n(self) -> int:
        return self.tracker.summary.n if self.tracker else 0

    @property
    def finished(self) -> bool:
        return self.verdict != "undecided" or self._feed.ended

    def step(self) -> None:
        """Count the lines that have arrived, up to a verdict or a bad line."""
        if data := self._feed.whole_lines(beyond=self._too_little):
            if not (self._begun and self.tracker and self._review):
                self._begin(data)
            elif len(data) > self._too_little or self._feed.ended:
                self._look_again(self._review, data)
                self._count(self.tracker, self._review, data)
        if time.monotonic() - self._saved_at >= _SAVE_SECONDS:
            self.save()

    def certificate(self) -> Certificate:
        """Ruling a target out takes a lower bound for every candidate, so all are then listed."""
        tracker, review, asked = self.tracker, self._review, self._asked
        if tracker is None or review is None:
            raise InputError(f"No row came from {self._feed.name}. End each row with LF or CRLF.")
        try:
            warnings = review.warnings(tracker.summary, dropped=bool(tracker.dropped))
        finally:
            self._unsaved = True
            self.save()
        certificate = tracker.certificate(
            asked.target.predictor,
            listed=len(tracker.settings.names) if self.verdict == "ruled out" else LEADERS_LISTED,
            reading=replace(asked.reading, missing="worst")
            if tracker.summary.missing
            else asked.reading,
            warnings=warnings,
            columns=review.layout.used,
        )
        return with_gate(certificate, asked.target)

    def save(self) -> None:
        """Before the first row there is nothing to keep, so every option may still change."""
        if self._unsaved and self._asked.state and self.tracker and self.n and self._review:
            feed = self._feed
            bookmark = Bookmark(
                reading=self._asked.fixed_reading,
                layout=self._review.layout,
                prefix=feed.prefix if isinstance(feed, GrowingFile) else None,
                numbering=self.numbering,
                recent_ids=self._review.window.saved(),
                doubts=self._review.repeats,
            )
            save_state(self._asked.state, self.tracker, bookmark)
            self._unsaved, self._saved_at = False, time.monotonic()

    def _resume(self, path: Path) -> None:
        tracker, bookmark = load_state(path)
        feed, asked = self._feed, self._asked
        if bookmark is None or (bookmark.prefix is not None) != isinstance(feed, GrowingFile):
            origin = "Python" if bookmark is None else "a file" if bookmark.prefix else "a pipe"
            raise InputError(
                f"The rows in {path} came from {origin}, so nothing says which rows of "
                f"{feed.name} are new. Resume it in the same way, or name a new state file."
            )
        _check_unchanged(path, tracker.settings, bookmark, asked)
        self._review = review = Review(feed.name, bookmark.layout, asked.reading)
        self.numbering = bookmark.numbering
        if bookmark.prefix is not None and isinstance(feed, GrowingFile):
            feed.resume(bookmark.prefix)
            self._begun = True
        else:
            self.numbering = replace(self.numbering, latest=None)
        if bookmark.prefix is None or bookmark.layout.findings is None:
            feed.opening = None
        # An opening is seen again, and raises its own doubts again.
        review.kept = review.repeats = bookmark.doubts if feed.opening is None else ()
        if bookmark.recent_ids and not review.window.restore(bookmark.recent_ids):
            self._note(
                f"The ids in {path} were hashed by another version of Polars or on another "
                "platform, so a repeat of one of them will not be seen."
            )
        last = self.numbering.last
        after = "" if last is None else f", up to number {last}"
        self._note(f"Resumed from {path}: {tracker.summary.n} rows are counted{after}.")
        self._adopt(tracker)
        self._look_again(review, b"")

    def _begin(self, data: bytes) -> None:
        feed, asked = self._feed, self._asked
        if self._review:
            size = resumed_size(data, self._review.read)
        elif opened := self._opened(data):
            layout, size = opened
            if asked.state and layout.sequence is None and not isinstance(feed, GrowingFile):
                raise InputError(
                    f"To resume {feed.name} with no row lost or counted twice, each row needs a "
                    "sequence number. Add a column of consecutive whole numbers and name it with "
                    "--sequence, or monitor a file."
                )
            self._review, self._judged = Review(feed.name, layout, asked.reading), len(data)
            self._adopt(Tracker(asked.settings(layout.used.used)))
            self._note(layout.describe(feed.name))
        else:
            size = None
        self._begun, self._too_little = size is not None, len(data) if size is None else 0
        feed.take(size or 0, data.count(b"\n", 0, size or 0))

    def _opened(self, data: bytes) -> tuple[StreamLayout, int] | None:
        feed, asked = self._feed, self._asked
        piped = not isinstance(feed, GrowingFile)
        return open_stream(data, feed.name, asked.reading, asked.sequence, piped=piped)

    def _look_again(self, review: Review, data: bytes) -> None:
        if (taken := self._feed.opening) is not None and len(taken) + len(data) > self._judged:
            self._judged = len(taken) + len(data)
            try:
                layout, size = self._opened(taken + data) or (review.layout, len(taken))
                review.revise(layout, taken[size:])
            except InputError as error:  # still more rows may settle it
                review.object_to(error)

    def _adopt(self, tracker: Tracker) -> None:
        self.tracker, self.verdict = tracker, self._asked.target.verdict(tracker)

    def _examples(self, read: LineReader, data: bytes) -> Lines | None:
        """The lines up to a row of totals, which waits until it is known to be the last."""
        lines = read(data)
        if not (totals := lines.batch.totals()).any():
            return lines
        if not totals[0]:
            return read(data[: bytes_in(data, int(totals.argmax()))])
        if self._asked.reading.totals == "skip":
            self._feed.take(bytes_in(data, 1), 1)
        elif totals.all() and self._feed.ended:
            self._note(f"{self._place(0)} holds totals, and is passed over.")
        elif not totals.all():
            raise totals_in_doubt(
                self._place(0).replace("Line", "line", 1), "has a label such as Total or Mean"
            )
        self._too_little = 0 if self._asked.reading.totals else len(data)
        return None

    def _count(self, tracker: Tracker, review: Review, data: bytes) -> None:
        self._too_little = 0
        if (lines := self._examples(review.read, data)) is None:
            return
        worst = self._asked.reading.missing == "worst"
        new, error, sifted = np.ones(len(lines.values), dtype=np.bool_), None, None
        if lines.numbers is not None:
            if (sifted := sift(self.numbering, lines.numbers)) is None:
                self._wait_for_a_number(lines, worst=worst)
                self._too_little = len(data)
                return
            new, error = sifted.new, sifted.fault
        lines = lines.excusing(tracker.excused)
        stopping = (lines.impossible if worst else lines.flawed)[: len(new)] & new
        if stopping.any():
            new = new[: stopping.argmax()]
            # The rows before it may yet excuse a gap, so it is judged once they are counted.
            error = None if new.any() else lines.complaint(len(new))
        if (repeat := review.observe(lines, new)) is not None:
            new, error = new[:repeat], lines.repetition(repeat)
        if (rows := self.n + int(new.sum())) >= self._next_review:
            self._next_review = min(2 * rows, rows + WINDOW)
            review.warnings()

        added = self._add(tracker, lines.values[: len(new)][slice(None) if new.all() else new])
        if self.verdict != "undecided":
            new, error = new[: np.flatnonzero(new)[added - 1] + 1], None
        stop = len(new)
        if sifted:
            self.numbering = sifted.after(stop)
        review.remember(lines, new)
        self.replayed += stop - added
        self._name_bad_lines(
            lines, np.flatnonzero(lines.excusing(tracker.excused).flawed[:stop] & new)
        )
        self._feed.take(len(data) if data.count(b"\n") == stop else bytes_in(data, stop), stop)
        self._unsaved = True
        if error:
            raise InputError(f"{self._place(0)}: {error}")

    def _wait_for_a_number(self, lines: Lines, *, worst: bool) -> None:
        """Bad lines that open a stream may have been counted before. The next number tells."""
        if not worst:
            raise InputError(f"{self._place(0)}: {lines.complaint(0)}")
        if self._feed.ended or len(lines.values) > _MOST_UNPLACED:
            raise InputError(
                f"{self._place(0)}: {lines.fault(0)}, and no sequence number follows to say which "
                "row it is. Correct the line, or send a numbered row before or after it."
            )

    def _add(self, tracker: Tracker, values: np.ndarray) -> int:
        """Add rows up to the first that decides the target, and say how many."""
        added, most = 0, max(16, _SLICE_CELLS // values.shape[1])
        while True:
            self.verdict, count = self._asked.target.look(tracker, values[added:])
            if not count:
                return added
            look = next_look(self.n)
            rows = values[added : added + min(count, look - self.n)]
            tracker.add(
                to_block(rows[start : start + most], tracker.settings.scale, allow_missing=True)
                for start in range(0, len(rows), most)
            )
            added += len(rows)
            for name in drop_hopeless(tracker, self._asked.target) if self.n == look else ():
                self._note(
                    f"After {self.n} rows, {name} {reason(tracker.dropped[name])}. You may stop "
                    "scoring it, and leave its cells empty."
                )

    def _name_bad_lines(self, lines: Lines, rows: np.ndarray) -> None:
        for row in rows[: max(0, _BAD_LINES_NAMED - self.bad_lines)].tolist():
            self._note(f"{self._place(row)}: {lines.fault(row)}. It counts as the worst result.")
        self.bad_lines += len(rows)

    def _place(self, row: int) -> str:
        return f"Line {self._feed.lines_taken + row + 1} of {self._feed.name}"


def _check_unchanged(path: Path, saved: Settings, bookmark: Bookmark, asked: Assignment) -> None:
    def refuse(flag: str, detail: str) -> InputError:
        return InputError(
            f"{path} was started with another {flag}{detail}. Settings must be fixed before the "
            "data: resume with those it was started with, or start a new monitor on fresh rows."
        )

    numbered = bookmark.layout.sequence
    sequence = None if numbered is None else bookmark.layout.columns[numbered]
    before = asdict(bookmark.reading) | {"delta": saved.delta, "attempts": saved.attempts}
    now = asdict(asked.fixed_reading) | dataclasses.asdict(asked.budget)
    before["sequence"], now["sequence"] = sequence, asked.sequence or sequence
    before["baseline"], now["baseline"] = saved.baseline, asked.baseline
    for name, value in before.items():
        if now[name] != value:
            raise refuse(_FLAGS.get(name, f"--{name}"), f": {value!r}, not {now[name]!r}")
    wanted = asked.settings(saved.names)
    if (wanted.prior_origin, wanted.prior) != (saved.prior_origin, saved.prior):
        raise refuse("--prior or --tried", "")
