"""Evidence that a threshold on a model's confidence meets a target."""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta

from riskcert.certificate.premises import Premise, premise
from riskcert.certificate.proofs.base import Direct, Outline
from riskcert.certificate.quantities import Mean, Qualified
from riskcert.certificate.records import Count, Predictor, Probability, Record

Rate = Literal["error rate", "accuracy", "precision", "recall", "false-positive rate"]


class AtThreshold(Qualified, frozen=True, tag="threshold"):
    """A `rate` of a model that accepts the rows at or above a threshold.

    The first two are of its answers on those rows, and the others of calling them positive. The
    threshold is chosen on the sample, so only this rule can bound it.
    """

    name: ClassVar[str] = "threshold"

    of: Mean
    rate: Rate

    @property
    def subject(self) -> str:
        return self.rate

    @property
    def of_labels(self) -> bool:
        return self.rate not in ("error rate", "accuracy")

    @property
    def among_accepted(self) -> bool:
        return self.rate not in ("recall", "false-positive rate")

    def measure(self) -> str:
        return self.rate

    def topic(self) -> str:
        return self.rate if self.of_labels else f"{self.rate} of the answers"

    def phrase(self, predictor: str) -> str:
        return f"the true {self.topic()} of {predictor}"

    def label(self, predictor: str) -> str:
        return self.topic()

    def population(self) -> str:
        kinds = {"recall": "positive", "false-positive rate": "negative"}
        return f"{kinds.get(self.rate, 'accepted')} {self.of.population()}"


class Cut(Record, frozen=True):
    """The sample at one threshold: the rows at or above it, and those that the rate counts."""

    threshold: float
    accepted: Count
    wrong: Count
    right: Count


class ThresholdProof(Direct, frozen=True, kw_only=True, tag="threshold"):
    """One event on which every threshold that passes has a rate of loss of at most `target`.

    `chosen` is null if no threshold passes all the certificate's targets. A rate among the accepted
    rows is tested by the corners that `caution` gives; any that δ allows is valid. Recall and the
    false-positive rate move one way with the threshold, so one exact test serves. `curve` only
    describes the sample. Ledger key: "target".
    """

    bounds: ClassVar[tuple[str, ...]] = ("scan", "exact")

    quantity: AtThreshold  # type: ignore[assignment]
    rows: Count
    target: Probability
    caution: Annotated[float, Meta(ge=0, le=1000)] = 0.0
    chosen: Cut | None
    curve: tuple[Cut, ...]

    def outlines(self) -> tuple[Outline, ...]:
        model, cut = self.family.predictor(randomised=False), self.chosen
        where = "any threshold" if cut is None else f"the threshold {cut.threshold!r}"
        outline = Outline(
            predictor=Predictor(
                model.kind,
                f"{model.description} at {where}",
                threshold=cut.threshold if cut else None,
            ),
            bound="scan" if self.quantity.among_accepted else "exact",
            n=0 if cut is None else cut.wrong + cut.right,
            steps=("room to the target",),
            kl_reason="not used: the bound is a test of the target",
            obstacle="no threshold meets every target",
        )
        return (outline,)

    def own_premises(self) -> tuple[Premise, ...]:
        needed = [Premise("scorer-first"), Premise("targets-first")]
        if self.chosen is not None:
            needed.append(premise("accepted", accepted=self.chosen.accepted, rows=self.rows))
        return tuple(needed)

    def aim(self) -> str:
        """The target in the user's terms, such as "at least 0.95"."""
        if self.quantity.scores:
            return f"at least {1 - self.target:.14g}"
        return f"at most {self.target:.14g}"

    def purpose(self, key: str) -> str | None:
        about = f"the test of every threshold for {self.quantity.measure()} {self.aim()}"
        return about if key == "target" else None
