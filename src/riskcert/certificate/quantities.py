"""What is bounded. A quantity lives in its proof, and owns its range, direction and words.

A proof bounds the mean of a variable in [0, 1]. Its quantity says what that variable stands for.
`Mean` is the plain case, and each other quantity qualifies the one that it is `of`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated, ClassVar, TypeVar

from msgspec import Meta

from riskcert.certificate.premises import Premise, Values, premise
from riskcert.certificate.reading import CANDIDATE, Measure, ReadOptions
from riskcert.certificate.records import Positive, Record, Scale

UNNAMED_LOSSES = ("0-1", "bounded", "unbounded")
_VALUES_NAMED = 30

Layer = TypeVar("Layer", bound="Quantity")


@dataclass(frozen=True)
class Span:
    """The variable's value x stands for the loss `least + width × x`, in the user's units.

    Where a variable reaches further than the true value can, its figures are kept `within` that.
    """

    least: Fraction
    width: Fraction
    within: "Span | None" = None

    def at(self, value: Fraction | float) -> Fraction:
        loss, limits = self.least + self.width * Fraction(value), self.within
        return min(max(loss, limits.least), limits.least + limits.width) if limits else loss

    def __iter__(self) -> Iterator[Fraction]:
        return iter((self.least, self.width))


class Weighing(Record, frozen=True, omit_defaults=True):
    """What a unit weighs: its value in `column`, which is at most `max_weight`, and where units are
    `pooled` its number of examples, which is at most that. Or its importance ratio, in `ratios`.
    """

    column: str | None = None
    max_weight: Positive | None = None
    pooled: Annotated[int, Meta(ge=1)] | None = None
    ratios: tuple[str, ...] = ()

    @classmethod
    def of(cls, read: ReadOptions) -> "Weighing | None":
        found = cls(read.weight, read.max_weight, read.pooled, read.importance)
        return None if found == cls() else found

    def premises(self, unit: str) -> Iterator[Premise]:
        if self.column is not None:
            yield premise("weights-limit", column=self.column, most=self.max_weight or 0)
        if self.pooled:
            yield premise("pooled-limit", unit=unit, most=self.pooled)
        if self.ratios:
            yield premise("ratios-true", columns=abridged(self.ratios))


class Quantity(Record, frozen=True, tag_field="kind"):
    """The questions that every quantity answers. It passes them inward, and `Mean` answers all."""

    name: ClassVar[str]
    """What a claim gives as its `quantity`."""
    whole: ClassVar[bool] = False
    """Whether its values are whole numbers, and so shown without decimals."""

    @property
    def _inner(self) -> "Quantity":
        raise NotImplementedError

    @property
    def mean(self) -> "Mean":
        """The plain mean at the root: its loss, range and unit."""
        return self._inner.mean

    @property
    def subject(self) -> str | None:
        """What a claim gives as its `subject`."""
        return self._inner.subject

    @property
    def baseline(self) -> str | None:
        """The candidate whose figure is subtracted, if there is one."""
        return self._inner.baseline

    def span(self) -> Span:
        return self._inner.span()

    def extent(self) -> Span:
        """The losses that the true value can take. A variable may reach beyond them."""
        span = self.span()
        return span.within or span

    def measure(self) -> str:
        """What the user calls it, such as "accuracy", apart from any difference."""
        return self._inner.measure()

    def phrase(self, predictor: str) -> str:
        """The subject of the claim's sentence, such as "the true accuracy of the candidate a"."""
        return self._inner.phrase(predictor)

    def topic(self) -> str:
        """The measure and its rows, with no predictor, such as "error rate on class 1"."""
        return self._inner.topic()

    def label(self, predictor: str) -> str:
        """A short name for the claim among others."""
        return self._inner.label(predictor)

    def population(self) -> str:
        """What the true figure is an average over, such as "examples of that class"."""
        return self._inner.population()

    def premises(self) -> tuple[Premise, ...]:
        return self._inner.premises()

    @property
    def scores(self) -> bool:
        """Whether readers are shown `top` minus the loss."""
        return self.mean.scale is not None and self.mean.scale.scores

    @property
    def top(self) -> float:
        """The score that goes with a loss of 0."""
        scale = self.mean.scale
        return 0.0 if scale is None or self.baseline is not None else scale.high

    def title(self) -> str:
        """The measure as a heading, such as "difference in accuracy"."""
        return ("" if self.baseline is None else "difference in ") + self.measure()

    def claimed_as(self) -> str:
        """Its `name`, with that of the quantity which it qualifies where a reader needs both."""
        return f"weighted {self.name}" if self.mean.weighing else self.name

    def counted(self, n: int) -> str:
        """What n counts, such as "examples"."""
        return self.mean.unit + "s" * (n != 1)

    def conclusion(self, upper: float) -> str:
        """A sentence that follows from the bound, if the quantity has one."""
        return ""

    def layer(self, kind: type[Layer]) -> Layer | None:
        """The outermost quantity of that kind among this one and those that it qualifies."""
        if isinstance(self, kind):
            return self
        return self.of.layer(kind) if isinstance(self, Qualified) else None

    def terms(self) -> Values:
        """The values that premises about this quantity may use."""
        scale = self.mean.scale or Scale()
        measured, value = self.layer(Measured), "score" if scale.scores else "loss"
        if measured and measured.results.value and not measured.results.has_cutoff:
            value = f"value of {measured.results.value!r}"
        return {
            "unit": self.mean.unit,
            "value": value,
            "low": scale.low,
            "high": scale.high,
            "rival": "candidate" if self.baseline is None else "challenger",
        }


class Mean(Quantity, frozen=True, tag="mean"):
    """The mean of a `loss` over all units. `scale` is null if the loss is unbounded.

    With `worst_run`, an example's loss is the worst of its repeated runs. With a `weighing`, the
    mean is of weight times loss, over the mean weight.
    """

    name: ClassVar[str] = "risk"

    loss: str = "bounded"
    scale: Scale | None = Scale()
    unit: str = "example"
    worst_run: bool = False
    weighing: Weighing | None = None

    @property
    def mean(self) -> "Mean":
        return self

    @property
    def subject(self) -> None:
        return None

    @property
    def baseline(self) -> None:
        return None

    def span(self) -> Span:
        if self.scale is None:
            return Span(Fraction(0), Fraction(1))
        low, high = Fraction(self.scale.low), Fraction(self.scale.high)
        return Span(Fraction(0) if self.scores else low, high - low)

    def measure(self) -> str:
        if self.loss == "0-1" and self.scale and (self.scale.low, self.scale.high) == (0, 1):
            if self.worst_run:
                return "all-runs pass rate" if self.scores else "any-run failure rate"
            return "accuracy" if self.scores else "error rate"
        if self.worst_run:
            return f"mean {'score' if self.scores else 'loss'} in the worst run"
        if self.scores:
            return "mean accuracy" if self.loss == "error rate" else "mean score"
        return "mean loss" if self.loss in UNNAMED_LOSSES else f"mean {self.loss}"

    def phrase(self, predictor: str) -> str:
        return f"the true {self.measure()} of {predictor}{self.aside()}"

    def aside(self, equally: str = "averaged over {}s") -> str:
        """Which mean it is, between commas, unless that is the plain one over examples."""
        weighing, terms = self.weighing or Weighing(), []
        if weighing.pooled:
            terms.append(f"pooled over the examples of all {self.unit}s")
        elif self.unit != "example":
            terms.append(
                (equally if self.weighing is None else "averaged over {}s").format(self.unit)
            )
        if weighing.column is not None:
            terms.append(f"weighted by {weighing.column}")
        if weighing.ratios:
            terms.append("reweighted from the log by its importance ratios")
        return f", {' and '.join(terms)}," if terms else ""

    def topic(self) -> str:
        return self.measure()

    def label(self, predictor: str) -> str:
        return predictor

    def population(self) -> str:
        return f"{self.unit}s"

    def premises(self) -> tuple[Premise, ...]:
        own = self.weighing.premises(self.unit) if self.weighing else ()
        return (premise("independent", unit=self.unit), *own)


class Qualified(Quantity, frozen=True):
    """A quantity that is like the one it is `of`, except where a subclass says otherwise."""

    of: "AnyQuantity"

    @property
    def _inner(self) -> Quantity:
        return self.of


class Measured(Qualified, frozen=True, tag="measured"):
    """The mean of further `results`: another column, pass@k, or the share within a cut-off."""

    name: ClassVar[str] = "risk"

    results: Measure

    @property
    def _column(self) -> str:
        return (self.results.value or "").replace(CANDIDATE, "").strip("_-./ ")

    def measure(self) -> str:
        rule, ends = self.results, (("≥", self.results.at_least), ("≤", self.results.at_most))
        cutoff = " and ".join(f"{sign} {end:.15g}" for sign, end in ends if end is not None)
        what = f"{self._column or 'result'} {cutoff}" if cutoff else self._column
        if rule.pass_at:
            rate = f"pass@{rule.pass_at}{'' if self.scores else ' failure rate'}"
            return f"{rate} on {what}" if what else rate
        text = f"share with {what}" if cutoff else f"mean {what}" if what else self.of.measure()
        worst = rule.repeats == "all" or (self.mean.worst_run and what)
        return f"{text} in the worst run" if worst else text

    def phrase(self, predictor: str) -> str:
        whose = "for" if self.results.has_cutoff else "of"
        return f"the true {self.measure()} {whose} {predictor}{self.mean.aside()}"

    def topic(self) -> str:
        return self.measure()

    def premises(self) -> tuple[Premise, ...]:
        rule, own = self.results, []
        if rule.pass_at:
            own += [premise("runs-alike"), premise("pass-at", k=rule.pass_at)]
        if rule.value and rule.missing == "worst":
            own.append(premise("measure-worst", column=rule.value))
        return (*self.of.premises(), *own)


class _ByLabel(Qualified, frozen=True):
    """Its rows are sorted by their value of `column`. Given that, each value's rows are iid."""

    column: str

    def premises(self) -> tuple[Premise, ...]:
        within = premise("independent-within", unit=self.mean.unit, column=self.column)
        return tuple(within if each.code == "independent" else each for each in self.of.premises())


class OnSlice(_ByLabel, frozen=True, tag="slice"):
    """Over the rows that have this `value`."""

    value: str

    @property
    def subject(self) -> str:
        return self.value

    def claimed_as(self) -> str:
        return f"slice {self.of.claimed_as()}"

    def counted(self, n: int) -> str:
        return self.of.counted(n)

    def phrase(self, predictor: str) -> str:
        return f"{self.of.phrase(predictor).rstrip(',')}, where {self.column} is {self.value},"

    def topic(self) -> str:
        return f"{self.of.topic()} where {self.column} is {self.value}"

    def label(self, predictor: str) -> str:
        return self.of.label(f"{self.value}: {predictor}")

    def population(self) -> str:
        return f"{self.of.population()} of that slice"

    def premises(self) -> tuple[Premise, ...]:
        return (*super().premises(), premise("slices-first", column=self.column))


class Macro(_ByLabel, frozen=True, tag="macro"):
    """The mean of the means on `tasks`. The variable is that of one hand, dealt with `seed`.

    A hand has a share of every task or, if they are dealt `apart`, of one. Then only the average of
    the hands' expectations is the quantity, which not every bound allows. A `keyed` seed came from
    the rows or from fresh entropy. With `shares`, each task weighs its own, over their sum.
    """

    tasks: tuple[str, ...]
    seed: int
    apart: bool = False
    keyed: bool = False
    shares: tuple[Annotated[int, Meta(ge=0, le=2**30)], ...] = ()

    def claimed_as(self) -> str:
        return f"{'stratified' if self.shares else 'macro'} {self.of.claimed_as()}"

    def counted(self, n: int) -> str:
        return _groups(n, self)

    def phrase(self, predictor: str) -> str:
        kind = "for the declared mix of" if self.shares else "as a macro average over"
        over = f"{kind} {len(self.tasks):,} values of {self.column}"
        return f"{self.of.phrase(predictor).rstrip(',')}, {over},"

    def measure(self) -> str:
        own = self.of.measure()
        return own if self.shares else f"macro-averaged {own.removeprefix('mean ')}"

    def topic(self) -> str:
        return self.measure()

    def population(self) -> str:
        mix = "in the declared mix" if self.shares else "with each task weighing the same"
        return f"{self.of.population()}, {mix},"

    def premises(self) -> tuple[Premise, ...]:
        terms = {"unit": self.mean.unit, "column": self.column, "values": abridged(self.tasks)}
        first = ("tasks-fixed", "deal-keyed") if self.keyed else ("tasks-first",)
        codes = (*first, "tasks-covered", "own-hands" if self.apart else "task-hands")
        if total := sum(self.shares):
            pairs = zip(self.tasks, self.shares, strict=False)
            terms["values"] = abridged([f"{task} {100 * own / total:.6g}%" for task, own in pairs])
            codes = ("shares-first", "deal-keyed", "strata-dealt")
        return (*super().premises(), *(premise(code, seed=self.seed, **terms) for code in codes))


class Unpaired(Qualified, frozen=True, tag="unpaired"):
    """Each candidate is an arm with units of its own, which are dealt into hands as for `Macro`.

    The variable is what the inner one would be on a row that holds each arm's mean in one hand.
    """

    seed: int = 0
    keyed: bool = True

    def claimed_as(self) -> str:
        return f"unpaired {self.of.claimed_as()}"

    def counted(self, n: int) -> str:
        return _groups(n, self)

    def phrase(self, predictor: str) -> str:
        return f"{self.of.phrase(predictor).rstrip(',')}, from separate samples,"

    def premises(self) -> tuple[Premise, ...]:
        codes, unit = ("arms-random", "deal-keyed", "arms-dealt"), self.mean.unit
        return (*self.of.premises(), *(premise(code, unit=unit, seed=self.seed) for code in codes))


def _groups(n: int, dealt: Quantity) -> str:
    return f"group{'s' * (n != 1)} of {dealt.mean.unit}s"


class Judged(Qualified, frozen=True, tag="judged"):
    """The figure by the trusted labels, which few rows have, with help from the scores in `judge`.

    The variable is that of one hand, dealt with `seed` as for `Macro`. A `weight` of 0 leaves the
    judge out.
    """

    judge: Measure
    weight: Annotated[float, Meta(ge=0, le=1)]
    seed: int = 0
    keyed: bool = False

    @property
    def exact_weight(self) -> Fraction:
        return Fraction(round(1000 * self.weight), 1000)

    def claimed_as(self) -> str:
        return f"judged {self.of.claimed_as()}"

    def counted(self, n: int) -> str:
        return f"labelled {self.of.counted(n)}"

    def span(self) -> Span:
        inner, weight = self.of.span(), self.exact_weight
        return Span(inner.least - weight * inner.width, (1 + 2 * weight) * inner.width, inner)

    def phrase(self, predictor: str) -> str:
        return f"{self.of.phrase(predictor).rstrip(',')}, by the trusted labels,"

    def premises(self) -> tuple[Premise, ...]:
        terms: Values = {
            "unit": self.mean.unit,
            "column": self.judge.value or "",
            "seed": self.seed,
        }
        first = ("judge-fixed", "deal-keyed") if self.keyed else ("judge-first",)
        codes = (*first, "judge-hands") if self.weight else ("labels-alone",)
        own = (premise(code, weight=self.weight, **terms) for code in ("labels-random", *codes))
        # An empty label is no missing result.
        return (*(each for each in self.of.premises() if each.code != "measure-worst"), *own)


def abridged(values: Sequence[str]) -> str:
    hidden = len(values) - _VALUES_NAMED
    return ", ".join(values[:_VALUES_NAMED]) + f" and {hidden:,} more" * (hidden > 0)


class OnClass(Qualified, frozen=True, tag="class"):
    """Over the rows whose true class is `value`. Given which those are, they are iid from it."""

    name: ClassVar[str] = "class risk"

    value: str

    @property
    def subject(self) -> str:
        return self.value

    def phrase(self, predictor: str) -> str:
        return self.of.phrase(f"{predictor} on class {self.value}")

    def topic(self) -> str:
        return f"{self.of.topic()} on class {self.value}"

    def label(self, predictor: str) -> str:
        return f"{self.of.label(predictor)}, class {self.value}"

    def population(self) -> str:
        return f"{self.of.population()} of that class"


class Difference(Qualified, frozen=True, tag="difference"):
    """A candidate's figure minus that of the candidate `minus`, on the same rows.

    The variable is (1 + the candidate's − the baseline's) / 2.
    """

    name: ClassVar[str] = "difference"

    minus: str

    @property
    def subject(self) -> str:
        return self.minus

    @property
    def baseline(self) -> str:
        return self.minus

    def span(self) -> Span:
        width = self.of.span().width
        return Span(-width, 2 * width)

    def phrase(self, predictor: str) -> str:
        return f"{self.of.phrase(predictor)} minus that of {self.minus}"

    def label(self, predictor: str) -> str:
        return f"{self.of.label(predictor)} − {self.minus}"

    def premises(self) -> tuple[Premise, ...]:
        return (*self.of.premises(), premise("baseline-first", baseline=self.minus))


class ClassifierMetric(Qualified, frozen=True):
    """A named measure of a classifier's predictions. With groups, each one weighs the same."""

    def measure(self) -> str:
        return self.name

    def phrase(self, predictor: str) -> str:
        aside = self.mean.aside("with each {} weighing the same")
        return f"the true {self.topic()} of {predictor}{aside}"

    def topic(self) -> str:
        return self.measure()

    def label(self, predictor: str) -> str:
        return f"{self.of.label(predictor)}, {self.topic()}"


class OneClassMetric(ClassifierMetric, frozen=True):
    """For the class `positive` against all others. `rows` says which rows it is a mean over."""

    rows: ClassVar[str]

    positive: str

    @property
    def subject(self) -> str:
        return self.positive

    def topic(self) -> str:
        return f"{self.measure()} for class {self.positive}"

    def population(self) -> str:
        unit = self.mean.unit
        examples = f"examples {self.rows.format(self.positive)}"
        return examples if unit == "example" else f"{unit}s that have {examples}"

    def premises(self) -> tuple[Premise, ...]:
        unit = self.mean.unit
        if unit == "example" or (self.mean.weighing and self.mean.weighing.pooled):
            return self.of.premises()
        rows = self.rows.format(self.positive)
        return (*self.of.premises(), premise("own-rates", measure=self.name, unit=unit, rows=rows))


class Sensitivity(OneClassMetric, frozen=True, tag="sensitivity"):
    name: ClassVar[str] = "sensitivity"
    rows: ClassVar[str] = "of class {}"


class Specificity(OneClassMetric, frozen=True, tag="specificity"):
    name: ClassVar[str] = "specificity"
    rows: ClassVar[str] = "not of class {}"


class Precision(OneClassMetric, frozen=True, tag="precision"):
    name: ClassVar[str] = "precision"
    rows: ClassVar[str] = "predicted to be of class {}"


class Jaccard(OneClassMetric, frozen=True, tag="jaccard"):
    name: ClassVar[str] = "Jaccard index"
    rows: ClassVar[str] = "labelled or predicted as class {}"


class F1(OneClassMetric, frozen=True, tag="f1"):
    """It is no mean, so it is not in `AnyQuantity`: only a proof derived from Jaccard has it."""

    name: ClassVar[str] = "F1"
    rows: ClassVar[str] = Jaccard.rows


class Auc(OneClassMetric, frozen=True, tag="auc"):
    """The chance that a positive scores above a negative, with a tie as a half. n counts hands."""

    name: ClassVar[str] = "AUC"

    def population(self) -> str:
        return f"pairs of one {self.mean.unit} of class {self.positive} and one not of it"

    def premises(self) -> tuple[Premise, ...]:
        return _dealt(self)


class BalancedAccuracy(ClassifierMetric, frozen=True, tag="balanced-accuracy"):
    """The mean of the accuracies on these `classes`. n counts hands."""

    name: ClassVar[str] = "balanced accuracy"

    classes: tuple[str, ...]

    def population(self) -> str:
        return f"{self.of.population()}, with each class weighing the same,"

    def premises(self) -> tuple[Premise, ...]:
        return (*_dealt(self), premise("balanced-over", classes=", ".join(self.classes)))


def _dealt(metric: ClassifierMetric) -> tuple[Premise, ...]:
    unit = metric.mean.unit
    unmixed = [premise("one-label", unit=unit)] * (unit != "example")
    return (*metric.of.premises(), premise("class-hands", measure=metric.name, unit=unit), *unmixed)


class Disagreement(ClassifierMetric, frozen=True, tag="disagreement"):
    """How often a model predicts another class than a certified one does. It needs no labels."""

    name: ClassVar[str] = "disagreement"


def is_error_rate(quantity: Quantity) -> bool:
    """Whether the loss is that a prediction is wrong, over all the rows or all the groups."""
    plain = isinstance(quantity, Mean) and quantity.loss in ("0-1", "error rate")
    return plain and not quantity.mean.weighing and quantity.span() == ERROR_RATE.span()


AnyMetric = Sensitivity | Specificity | Precision | Jaccard | Auc | BalancedAccuracy | Disagreement
AnyQuantity = (
    Mean | Measured | OnSlice | Macro | Unpaired | Judged | OnClass | Difference | AnyMetric
)

ERROR_RATE = Mean("0-1")
