"""Feeding a stream of lines to a monitor, with a state that is whole at every moment.

Rows that are already there may be in an order that follows their results. So the monitor looks, for
a verdict or for candidates to drop, only where its feed has paused or ended.
"""

import copy
import dataclasses
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec.structs import asdict, replace

from riskcert.certificate.document import Certificate, headline
from riskcert.certificate.reading import ReadOptions
from riskcert.errors import InputError, refusal
from riskcert.messages import Message, Option, as_flag
from riskcert.monitoring.feeds import Feed, GrowingFile
from riskcert.monitoring.repeats import SeenIds, id_hashes
from riskcert.monitoring.review import Review
from riskcert.monitoring.sequence import Numbering, sift
from riskcert.monitoring.state import Bookmark, PipeMark, Prefix, load_state, save_state
from riskcert.monitoring.target import Target, Verdict
from riskcert.monitoring.tracker import LEADERS_LISTED, Findings, Settings, Tracker
from riskcert.readers.arrays import array_blocks, table_scale
from riskcert.readers.streaming import LineReader, Lines, open_stream, resumed_heading
from riskcert.rules.budget import Budget
from riskcert.rules.selection.priors import Weights

_SAVE_SECONDS = 0.5
_BAD_LINES_NAMED = 10
# In fewer rows, a chance pattern could pass for a doubt.
_TELLING_ROWS = 64
_MOST_UNPLACED = 1000
_GAPS_ALLOWED = ReadOptions(missing="worst")
# The others choose columns, which must give the same candidates, or do not change what is counted.
_FIXED_READING = ("direction", "loss_range", "label", "header", "totals", "decimal")


@dataclass(frozen=True, kw_only=True)
class Assignment:
    """What the user asked for."""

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
        trial = Tracker(Settings.chosen(["any"], self.budget, scale, None, self.tried))
        self.target.ceiling(trial.quantity)

    def settings(self, names: tuple[str, ...]) -> Settings:
        return Settings.chosen(
            names, self.budget, table_scale(self.reading), self.prior, self.tried, self.baseline
        )

    @property
    def saved_reading(self) -> ReadOptions:
        scale = table_scale(self.reading)
        return replace(self.reading, loss_range=(scale.low, scale.high))


class Session:
    """One run over a feed. `tracker`, the reader and the review exist from its first row on."""

    tracker: Tracker
    _read: LineReader
    _review: Review

    def __init__(self, feed: Feed, asked: Assignment, note: Callable[[str], None]) -> None:
        self._feed, self._asked, self._note = feed, asked, note
        self._state, self._saved, self._save_at = asked.state, -1, 0.0
        self._numbering, self._ids = Numbering(), SeenIds()
        self._begun = self._has_reader = False
        self._replayed = self._bad_lines = self._looked = self._reviewed = 0
        self._earlier: Tracker | None = None
        self._doubt: InputError | None = None
        self._recounted_lines, self._is_piped = 0, not isinstance(feed, GrowingFile)
        self.verdict: Verdict = "undecided"
        if asked.state is not None and asked.state.exists():
            self._resume(asked.state)

    @property
    def n(self) -> int:
        return self.tracker.summary.n if self._has_reader else 0

    def run(self, every: float = np.inf, stopped: Callable[[], bool] = bool) -> Certificate:
        """Count rows until a verdict, their end, or being `stopped`. Reports so often."""
        feed, report_at, reported, stopping = self._feed, time.monotonic() + every, self.n, False
        try:
            # After a signal, one more batch shows whether the feed had paused.
            while self.verdict == "undecided" and not (feed.ended or stopping):
                stopping = stopped()
                feed.receive()
                self._count_lines()
                if feed.paused and self._begun and not feed.ended and self.n > self._looked:
                    self._look()
                if self.n > reported and time.monotonic() >= report_at:
                    self._report()
                    reported, report_at = self.n, time.monotonic() + every
                if time.monotonic() >= self._save_at:
                    self._save()
            return self._conclude(cut_short=stopped())
        except InputError as error:
            if not (self.n and self._state):
                raise
            raise refusal(
                "{error} The rows counted so far are kept in {state}; another range or other "
                "candidates need a new state file.",
                error=error.message,
                state=self._state,
            ) from error
        finally:
            self._save(last=True)

    def _conclude(self, *, cut_short: bool) -> Certificate:
        feed, target = self._feed, self._asked.target
        if cut_short and not feed.paused:
            raise InputError(
                f"The monitor was stopped among rows that were already in {feed.name}, and the "
                "first of those may be unlike the rest. Let it read them all."
            )
        if feed.ended and not cut_short and feed.end_last_line():
            self._count_unended_line()
        if not self._has_reader:
            raise InputError(f"No row came from {feed.name}. Send at least one row of results.")
        self._look(last=True)
        if self._replayed:
            self._note(f"Passed over {self._replayed} lines whose numbers were already counted.")
        if self._bad_lines:
            self._note(f"Counted {self._bad_lines} bad or incomplete lines as the worst result.")
        tracker, reading = self.tracker, self._asked.reading
        only_leaders = target.whom(tracker) == "best" and self.verdict != "ruled out"
        certificate = tracker.certificate(
            target.predictor,
            listed=LEADERS_LISTED if only_leaders or not target.is_set else len(tracker.contenders),
            reading=replace(reading, missing="worst") if tracker.summary.missing else reading,
            columns=self._read.stream.used,
        )
        return target.gated(tracker, certificate)

    def _count_unended_line(self) -> None:
        """It counts now, but "0.1" may yet become "0.15", so the state stops before it."""
        if self._state:
            self._save(last=True)
            self._note(f"The last line has no line ending, so {self._state} does not count it yet.")
            self._state = None
        self._count_lines()

    def _look(self, *, last: bool = False) -> None:
        """A verdict stands only on reviewed rows, since a review may add rivals to pay for."""
        tracker, self._looked = self.tracker, self.n
        target, is_due = self._asked.target, self.n >= 2 * self._reviewed
        try:
            last = last or target.verdict(tracker) != "undecided"
        except InputError:  # whom the user meant is asked only once the candidates are sure
            last = True
        if last or is_due:
            self._review_rows()
            if self._doubt and last:
                raise self._doubt
            if self._doubt and self.n >= _TELLING_ROWS:
                self._note(f"So far, the rows would be refused. {self._doubt.spelled(as_flag)}")
        if last:
            self.verdict = target.verdict(tracker)
        elif not self._doubt:
            for name, why in target.hopeless(tracker).items():
                tracker.dropped[name] = why
                self._note(
                    f"After {self.n} rows, {name} {why.reason}. You may stop scoring it, and leave "
                    "its cells empty."
                )

    def _review_rows(self) -> None:
        """Renew the tracker's findings, and the refusal if there is one."""
        tracker, asked, earlier = self.tracker, self._asked, self._earlier
        if not self._review.rows or self._reviewed == self.n:
            return
        self._reviewed, self._saved = self.n, -1
        named = () if isinstance(asked.target.require, str) else asked.target.require
        options = replace(
            asked.reading,
            missing="worst" if tracker.summary.missing or self._replayed else "refuse",
            named=(*named, *tracker.dropped, *filter(None, [asked.baseline])),
        )
        # A pipe's earlier rows are gone, so what was found in them stands.
        kept = Findings()
        if earlier and self._is_piped:
            kept = earlier.findings
            if earlier.summary.n >= _TELLING_ROWS and not options.value:
                options = replace(options, only=tracker.settings.names)
        try:
            tracker.findings, self._doubt = kept.beside(self._review.table(options)), None
        except InputError as error:
            unsettled = tuple(each.name for each in error.options)
            tracker.findings, self._doubt = replace(kept, unsettled=unsettled), error

    def _report(self) -> None:
        if self._feed.paused and not self._doubt:
            first = headline(self.tracker.certificate(self._asked.target.predictor, listed=0))
            self._note(f"n = {self.n}: {first.clause()}")
        else:
            self._note(f"{self.n} rows are counted.")

    def _save(self, *, last: bool = False) -> None:
        """Before the first row there is nothing to keep, so every option may still change."""
        feed = self._feed
        if not (self._state and self.n and feed.lines_taken >= self._recounted_lines):
            return
        if self._is_piped and (last or self.n >= 2 * self._reviewed):
            self._review_rows()
        if self._saved != feed.lines_taken:
            began = time.monotonic()
            place: Prefix | PipeMark = (
                feed.prefix
                if isinstance(feed, GrowingFile)
                else PipeMark(self._read.stream, self._numbering, self._ids.saved())
            )
            save_state(self._state, self.tracker, Bookmark(self._asked.saved_reading, place))
            # Many ids make a large state, and saving it must not take over.
            self._save_at = began + max(_SAVE_SECONDS, 10 * (time.monotonic() - began))
            self._saved = feed.lines_taken

    def _resume(self, path: Path) -> None:
        """A file is counted again from its start. A pipe carries on from the saved summary."""
        feed, asked = self._feed, self._asked
        earlier, bookmark = load_state(path)
        place, after = bookmark and bookmark.place, ""
        if bookmark and isinstance(place, Prefix) and isinstance(feed, GrowingFile):
            _check_unchanged(path, earlier.settings, bookmark, asked)
            feed.check_begins_with(place)
            self._recounted_lines = place.lines
        elif bookmark and isinstance(place, PipeMark) and self._is_piped:
            _check_unchanged(path, earlier.settings, bookmark, asked)
            earlier.findings = _settled(path, earlier.findings, bookmark.reading, asked.reading)
            is_known = not place.layout.id or self._ids.restore(place.ids)
            if not (is_known or "independent" in asked.reading.assume):
                raise refusal(
                    "The ids in {path} were saved by another version of riskcert or Polars, so a "
                    "repeat would not be seen. Send the stream again from its start with a new "
                    "state file, or if no example comes twice, give {assume='independent'}.",
                    path=path,
                )
            self._numbering = replace(place.numbering, latest=None)
            read = LineReader(feed.name, place.layout, asked.reading)
            self._adopt(copy.copy(earlier), read, place.layout.heading)
            after = f", up to number {place.numbering.last}"
        else:
            origin = "Python" if not place else "a file" if isinstance(place, Prefix) else "a pipe"
            raise InputError(
                f"The rows in {path} came from {origin}, so nothing says which rows of "
                f"{feed.name} are new. Resume it in the same way, or name a new state file."
            )
        self._earlier = earlier
        self._note(f"Resumed from {path}: {earlier.summary.n} rows are counted{after}.")

    def _adopt(self, tracker: Tracker, read: LineReader, heading: bytes) -> None:
        target = self._asked.target.among(tracker.contenders)
        self._asked = dataclasses.replace(self._asked, target=target)
        self.tracker, self._read, self._has_reader = tracker, read, True
        self._review = Review(self._feed.name, read.stream, heading)

    def _begin(self, data: bytes) -> bool:
        """Pass over what stands above the first row. False until that is known."""
        feed, asked, piped = self._feed, self._asked, self._is_piped
        if self._has_reader:
            heading = resumed_heading(data, self._read)
        elif opened := open_stream(data, feed.name, asked.reading, asked.sequence, piped=piped):
            layout, heading = opened
            if asked.state and layout.sequence is None and piped:
                raise refusal(
                    "To resume {name} with no row lost or counted twice, each row needs a sequence "
                    "number. Add a column of consecutive whole numbers and name it with "
                    "{sequence=}, or monitor a file.",
                    name=feed.name,
                )
            tracker = Tracker(asked.settings(layout.used.used))
            if earlier := self._earlier:
                if earlier.settings.names != tracker.settings.names:
                    raise _started_otherwise(asked.state, "only", earlier.settings.names)
                tracker.dropped = earlier.dropped
            self._adopt(tracker, LineReader(feed.name, layout, asked.reading), heading)
            self._note(layout.describe(feed.name))
        else:
            return False
        feed.take(heading.count(b"\n"))
        return True

    def _count_lines(self) -> None:
        """Count the whole lines that have arrived, up to a bad one."""
        while data := self._feed.lines():
            if self._begun:
                if not self._count(data, self._read(data)):
                    return
            elif self._begin(data):
                self._begun = True
            else:
                return

    def _count(self, data: bytes, lines: Lines) -> bool:
        """False if it takes a later line to place these."""
        feed, tracker = self._feed, self.tracker
        # Lines that an earlier run counted were allowed then.
        allowed = (lines.places + feed.lines_taken < self._recounted_lines) | (
            self._asked.reading.missing == "worst"
        )
        new, sifted = np.ones(len(lines.values), dtype=np.bool_), None
        error: Message | str | None = None
        if lines.numbers is not None and len(new):
            if (sifted := sift(self._numbering, lines.numbers)) is None:
                self._wait_for_a_number(lines, allowed=allowed[0])
                return False
            new, error = sifted.new, sifted.fault
        flawed = lines.flawed(tracker.excused)
        if (stopping := (lines.impossible | (flawed & ~allowed))[: len(new)] & new).any():
            new = new[: stopping.argmax()]
            error = None
        if lines.ids:
            named = np.flatnonzero(new & ~lines.anonymous[: len(new)])
            if (repeat := self._ids.add(id_hashes(lines.ids)[named])) is not None:
                new, error = new[: named[repeat]], lines.repetition(int(named[repeat]))

        stop, before = len(new), feed.lines_taken
        rows = lines.values[:stop] if new.all() else lines.values[:stop][new]
        tracker.add(array_blocks(rows, tracker.settings.scale, _GAPS_ALLOWED, "{} {}".format))
        self._numbering = sifted.after(stop) if sifted else self._numbering
        self._replayed += stop - len(rows)
        for row in np.flatnonzero(flawed[:stop] & new).tolist():
            self._bad_lines += 1
            if self._bad_lines <= _BAD_LINES_NAMED:
                fault = lines.fault(row, tracker.excused)
                self._note(f"{self._place(lines, row, before)}: {fault}. It counts as the worst.")
        sound = new & ~lines.broken[:stop]
        taken = int(lines.places[stop]) if stop < len(lines.places) else lines.count
        self._review.add(data, taken, {*lines.places[:stop][~sound].tolist()}, int(sound.sum()))
        feed.take(taken, every=taken == lines.count)
        if taken < lines.count and (error or not self._excuse(lines, stop)):
            why = error or lines.complaint(stop, tracker.excused)
            raise refusal("{place}: {why}", place=self._place(lines, stop, before), why=why)
        return True

    def _excuse(self, lines: Lines, row: int) -> bool:
        """Accept gaps that begin where a monitor could have said to stop scoring a candidate.

        They count against it. This is no look, so nothing is kept as shown about it.
        """
        tracker = self.tracker
        absent = np.array(tracker.settings.names)[np.isnan(lines.values[row])]
        hopeless = self._asked.target.hopeless(tracker)
        if lines.broken[row] or lines.impossible[row] or {*absent} - {*hopeless, *tracker.dropped}:
            return False
        for name in hopeless.keys() & absent.tolist():
            tracker.dropped[name] = replace(hopeless[name], floor=0.0)
        return True

    def _wait_for_a_number(self, lines: Lines, *, allowed: bool) -> None:
        """Bad lines that open a stream may have been counted before. The next number tells."""
        place, excused = self._place(lines, 0, self._feed.lines_taken), self.tracker.excused
        if not allowed:
            raise refusal("{place}: {why}", place=place, why=lines.complaint(0, excused))
        if self._feed.ended or len(lines.values) > _MOST_UNPLACED:
            raise InputError(
                f"{place}: {lines.fault(0, excused)}, and no sequence number follows to say which "
                "row it is. Correct the line, or send a numbered row before or after it."
            )

    def _place(self, lines: Lines, row: int, before: int) -> str:
        return f"Line {before + lines.places[row] + 1} of {self._feed.name}"


def _settled(path: Path, findings: Findings, then: ReadOptions, now: ReadOptions) -> Findings:
    """A pipe's rows cannot be reviewed again, so their refusal stands until it is answered."""
    if (names := findings.unsettled) is None:
        return findings
    if all(getattr(then, name, None) == getattr(now, name, None) for name in names):
        raise findings.refusal(path)
    return replace(findings, unsettled=None)


def _started_otherwise(path: Path | None, name: str, value: object) -> InputError:
    return refusal(
        "{path} was started with another {option}: {value!r:.200}. Settings must be fixed before "
        "the data: resume with those it was started with, or start a new monitor on fresh rows.",
        path=path,
        option=Option(name),
        value=value,
    )


def _check_unchanged(path: Path, saved: Settings, bookmark: Bookmark, asked: Assignment) -> None:
    before = {name: getattr(bookmark.reading, name) for name in _FIXED_READING}
    before |= {"delta": saved.delta, "attempts": saved.attempts, "baseline": saved.baseline}
    now = asdict(asked.saved_reading) | dataclasses.asdict(asked.budget)
    now["baseline"] = asked.baseline
    if isinstance(bookmark.place, PipeMark):
        layout = bookmark.place.layout
        before["sequence"] = layout.columns[layout.sequence or 0]
        now["sequence"] = asked.sequence or before["sequence"]
        if not layout.fits(asked.reading):
            raise _started_otherwise(path, "only", saved.names)
    for name, value in before.items():
        if now[name] != value:
            raise _started_otherwise(path, name, value)
    wanted = asked.settings(saved.names)
    if (wanted.prior_origin, wanted.prior) != (saved.prior_origin, saved.prior):
        raise _started_otherwise(path, "prior" if asked.prior else "tried", saved.prior)
