"""What the user asks of a monitor, and what may not change when it resumes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import asdict, replace

from riskcert.api.pipeline import settings_of
from riskcert.certificate.scope import read_options
from riskcert.errors import InputError, refusal
from riskcert.messages import Option
from riskcert.monitoring.state import Bookmark, PipeMark
from riskcert.monitoring.target import Target
from riskcert.monitoring.tracker import Terms, Tracker
from riskcert.readers.arrays import table_scale

# The others choose columns, which must give the same candidates, or do not change what is counted.
_FIXED_READING = ("direction", "loss_range", "label", "header", "totals", "decimal")


class Assignment:
    """`options` are the keywords that `certify` shares."""

    def __init__(
        self, options: Mapping[str, Any], sequence: str | None = None, state: Path | None = None
    ) -> None:
        self.sequence, self.state = sequence, state
        self.reading, self.settings = read_options(options), settings_of(options)
        asked, scale = self.settings, table_scale(self.reading)
        self.saved_reading = replace(self.reading, loss_range=(scale.low, scale.high))
        self.target = Target(asked.max_risk, asked.min_score, asked.predictor or "best")
        # A wrong option is refused now, not when the first line arrives.
        trial = Terms.chosen(["any"], replace(asked, prior=None, baseline=None), scale)
        self.target.ceiling(Tracker(trial).quantity)

    def terms(self, names: tuple[str, ...]) -> Terms:
        return Terms.chosen(names, self.settings, table_scale(self.reading))

    def check_unchanged(self, saved: Terms, bookmark: Bookmark) -> None:
        before = {name: getattr(bookmark.reading, name) for name in _FIXED_READING}
        before |= {"delta": saved.delta, "attempts": saved.attempts, "baseline": saved.baseline}
        now = asdict(self.saved_reading) | asdict(self.settings)
        if isinstance(bookmark.place, PipeMark):
            layout = bookmark.place.layout
            before["sequence"] = layout.numbered_by
            now["sequence"] = self.sequence or before["sequence"]
            if not layout.fits(self.reading):
                raise self.started_otherwise("only", saved.names)
        for name, value in before.items():
            if now[name] != value:
                raise self.started_otherwise(name, value)
        wanted = self.terms(saved.names)
        if (wanted.prior_origin, wanted.prior) != (saved.prior_origin, saved.prior):
            raise self.started_otherwise("prior" if self.settings.prior else "tried", saved.prior)

    def started_otherwise(self, name: str, value: object) -> InputError:
        return refusal(
            "{path} was started with another {option}: {value!r:.200}. Settings must be fixed "
            "before the data: resume with the same, or start a new monitor on fresh rows.",
            path=self.state,
            option=Option(name),
            value=value,
        )
