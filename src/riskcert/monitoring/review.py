"""What `certify` finds out from a whole file, kept up to date as the rows of a stream arrive."""

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from riskcert.certificate.reading import ReadOptions
from riskcert.errors import InputError, with_flags
from riskcert.evidence.doubts import Doubt, refuse_if_due, warnings_of
from riskcert.evidence.summary import Summary
from riskcert.messages import listed
from riskcert.monitoring.repeats import WINDOW, IdWindow, id_hashes
from riskcert.readers.columns.doubts import winner_doubts
from riskcert.readers.rows.hidden_repeats import Sightings
from riskcert.readers.streaming import LineReader, Lines, StreamLayout


class Review:
    """A state saves the doubts about hidden `repeats`, which a later run has as `kept`."""

    def __init__(self, name: str, layout: StreamLayout, options: ReadOptions) -> None:
        self._name, self._options = name, options
        self.repeats: tuple[Doubt, ...] = ()
        self.kept: tuple[Doubt, ...] = ()
        self._start(layout)

    def _start(self, layout: StreamLayout) -> None:
        self.layout, self.read = layout, LineReader(self._name, layout, self._options)
        self.window, self._seen = IdWindow(), Sightings()

    def revise(self, layout: StreamLayout, counted: bytes) -> None:
        """More of the first rows may show another id or a doubt. The candidates cannot change."""
        before, now = self.layout.used.used, layout.used.used
        if (before, self.layout.header) != (now, layout.header):
            raise InputError(
                f"The first rows of {self._name} gave the candidates {listed(before)}, but later "
                f"ones give {listed(now)}. Name them with --only."
            )
        self._start(layout)
        if counted:
            lines = self.read(counted)
            new = ~lines.batch.totals()
            if lines.numbers is not None:
                firsts = np.unique(lines.numbers, return_index=True)[1]
                new &= np.isin(np.arange(len(new)), firsts)
            if (repeat := self.observe(lines, new)) is not None:
                raise InputError(f"A row of {self._name}: {lines.repetition(repeat)}")
            self.remember(lines, new)

    def object_to(self, error: InputError) -> None:
        """The next `revise` withdraws the objection."""
        findings = replace(self.read.layout.findings, doubts=(Doubt(with_flags(error), True),))
        self.layout = replace(self.layout, findings=findings)

    def observe(self, lines: Lines, new: NDArray[np.bool_]) -> int | None:
        """The first of the new lines whose id was counted before. The mask may end early."""
        new = np.pad(new, (0, len(lines.values) - len(new)))
        repeat, named = None, new & ~lines.anonymous
        if lines.ids:
            self._hashes = id_hashes(lines.ids)[named]
            if (place := self.window.first_repeat(self._hashes)) is not None:
                new[(repeat := int(np.flatnonzero(named)[place])) :] = False
        if self.read.layout.findings.clues:
            self._seen = self._seen.latest(WINDOW) + Sightings.of(lines.batch.where(new))
        return repeat

    def remember(self, lines: Lines, counted: NDArray[np.bool_]) -> None:
        """The ids of those observed lines that were counted, before a verdict or a fault."""
        if lines.ids:
            self.window.add(
                self._hashes[: np.count_nonzero(counted & ~lines.anonymous[: len(counted)])]
            )

    def warnings(self, summary: Summary | None = None, *, dropped: bool = False) -> tuple[str, ...]:
        """Or the refusal. Only the last `summary` has a winner, and gaps of the `dropped`."""
        _, found = self._seen.judged(self._options, has_repeats=False)
        self.repeats = tuple(dict.fromkeys([*self.kept, *found]))
        doubts = [*(self.layout.findings.doubts if self.layout.findings else ()), *self.repeats]
        if summary:
            doubts += winner_doubts(
                self.read.layout.oddities, summary, seek_judge=not (self._options.only or dropped)
            )
        refuse_if_due(doubts, strict=self._options.strict)
        return warnings_of(doubts)
