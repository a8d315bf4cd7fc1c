"""What the headline bound would be at another n or λ, if the sample's statistics stayed the same.

These are projections, not guarantees. Each runs its rule's own formula again.
"""

import bisect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from statistics import NormalDist

import msgspec
import numpy as np

from riskcert.bounds.gaffke import gaffke_upper
from riskcert.certificate.document import Certificate
from riskcert.certificate.proofs.calculation import CalculationProof, TailProof
from riskcert.certificate.proofs.methods import WHOLE_COUNTS
from riskcert.certificate.proofs.posterior import DrawnProof, PosteriorProof
from riskcert.certificate.proofs.selection import Counted, SelectionProof, UniformPrior
from riskcert.certificate.quantities import Judged, Macro
from riskcert.certificate.records import ROOM
from riskcert.errors import InputError
from riskcert.evidence.blocks import GRID_STEPS
from riskcert.evidence.tally import Tally
from riskcert.rules import calculation, posterior
from riskcert.rules.methods.bound import Floats, Knob, Method, Setting, Statistics
from riskcert.rules.methods.table import BOUNDS

CHANCE_TO_DECIDE = 0.8
_MOST_FRESH = 10**8
_POINTS = 60
_SIZES = np.geomspace(0.1, 100, 3 * 12 + 1)
_ANY_LAMBDA = np.geomspace(1e-5, 20, 240)
# A projection is dropped if it misses the certified bound by more than this share of its margin.
_MISS = 0.05

Shares = Mapping[str, float]


@dataclass(frozen=True)
class Curve:
    """Bounds, as losses in the claim's units, at each of `at`."""

    at: Floats
    upper: Floats


@dataclass(frozen=True)
class LambdaCurve(Curve):
    """`paid` holds the values that the certificate fixed in advance, each at its own share of δ.

    It is None where the certificate's bound has no λ to fix, and the curve is then Hoeffding's.
    """

    symbol: str
    paid: Curve | None


@dataclass(frozen=True)
class _Tuning:
    """`at` gives the bound at one value of the knob and one δ. `paid` lists such pairs."""

    knob: Knob
    at: Callable[[float, float], float]
    paid: list[tuple[float, float]]


@dataclass(frozen=True)
class _Projection:
    """For the variable in [0, 1]. With `whole_errors`, sizes must make `risk` a whole count."""

    risk: float
    kl: float
    delta: float
    at_size: Callable[[int], float]
    tuning: _Tuning | None = None
    whole_errors: bool = False


def against_n(certificate: Certificate) -> Curve | None:
    """From a tenth of the sample to a hundred times it."""
    if (found := _projection(certificate)) is None:
        return None
    sizes = certificate.claims[0].n * _SIZES
    if found.whole_errors and found.risk:
        sizes = np.maximum(np.rint(found.risk * sizes), 1) / found.risk
    sizes = np.unique(np.maximum(np.rint(sizes), 1))
    return Curve(sizes, _in_units(certificate, [found.at_size(int(n)) for n in sizes]))


def against_lambda(certificate: Certificate) -> LambdaCurve | None:
    """The bound if one λ had been fixed in advance and given all of the upper bound's δ."""
    if (found := _projection(certificate)) is None:
        return None
    tuning, paid = found.tuning or _classic(found, certificate.claims[0].n), None
    tried = tuning.paid or [(lam, found.delta) for lam in _ANY_LAMBDA.tolist()]
    uppers = [tuning.at(*point) for point in tried]
    if tuning.paid:
        paid = Curve(np.array([lam for lam, _ in tried]), _in_units(certificate, uppers))
    used = tried[int(np.argmin(uppers))][0]
    lams = np.geomspace(used / 10, min(used * 10, max(used, tuning.knob.largest_useful)), _POINTS)
    heights = _in_units(certificate, [tuning.at(lam, found.delta) for lam in lams.tolist()])
    return LambdaCurve(lams, heights, tuning.knob.symbol, paid)


@dataclass(frozen=True)
class Prospect:
    """Whether fresh samples like one of `n` units would show that a true mean is below `aim`.

    The sample has these `shares` of these `values`, which lie in [0, 1] and stand for the losses
    `least + width × value`. `gap` is how far its mean is below the aim.
    """

    values: Floats
    shares: Floats
    n: int
    gap: float
    surprise: float
    least: float
    width: float

    @classmethod
    def of(cls, proof: SelectionProof, name: str, delta: float, aim: Fraction) -> "Prospect":
        member = next(each for each in proof.candidates if each.name == name)
        least, width = proof.quantity.span()
        if isinstance(column := member.losses, Counted):
            values, counts = np.array(column.knots) / GRID_STEPS, np.array(column.counts)
            risk = column.total / GRID_STEPS / proof.n
        else:
            values, counts = np.linspace(0, 1, len(column)), np.array(column, dtype=np.float64)
            risk = float(values @ counts / counts.sum())
        shares = counts / counts.sum()
        mean, stretch = float(values @ shares), 1.0
        if isinstance(column, Counted) and (weighed := column.weighed) and weighed.weight:
            risk = weighed.loss / weighed.weight
            stretch = weighed.scale or proof.n * GRID_STEPS / weighed.weight
        if (macro := proof.quantity.layer(Macro)) and macro.apart:
            # Such hands vary less about their own tasks' means than about the whole.
            values = mean + (values - mean) / math.sqrt(len(macro.tasks))
        surprise = -math.log(delta * member.prior) if delta * member.prior else math.inf
        gap = (float((aim - least) / width) - risk) / stretch
        start = float(least) + float(width) * (risk - stretch * mean)
        return cls(values, shares, proof.n, gap, surprise, start, float(width) * stretch)

    def mirrored(self) -> "Prospect":
        """Whether they would show that it is above the aim."""
        return replace(
            self,
            values=1 - self.values[::-1],
            shares=self.shares[::-1],
            gap=-self.gap,
            least=self.least + self.width,
            width=-self.width,
        )

    def chance(self, growth: float = 1) -> float:
        """With so many times the units, by the normal approximation to the sample's luck."""
        if math.isinf(self.surprise):
            return 0.0
        n, spreads = max(growth * self.n, 1), self.values - self.values @ self.shares
        luck = math.sqrt(self.shares @ spreads**2 / n)

        def room(shares: Floats) -> float:
            bound = gaffke_upper(self.values[None], n * shares[None], np.array([self.surprise]))
            return self.gap - float(bound.upper[0] - self.values @ shares)

        if not luck:
            return float(room(self.shares) >= 0)
        # The margin that counts is that of a sample whose luck only just suffices.
        edge = min(max(room(self.shares) / luck, -3), 3)
        tilted = self.shares * np.maximum(1 + edge * spreads / (n * luck), 0)
        return NormalDist().cdf(room(tilted / tilted.sum()) / luck)

    def reach(self) -> float | None:
        """The true loss that samples of this size would decide with `CHANCE_TO_DECIDE`.

        It supposes that a share of the units go to the end of the range, and the rest stay as they
        are. A change that is spread thinly varies less, so it is caught sooner.
        """
        mean = float(self.values @ self.shares)

        def decides(moved: float) -> bool:
            values, shares = np.append(0, self.values), np.append(moved, (1 - moved) * self.shares)
            shifted = replace(self, values=values, shares=shares, gap=self.gap + moved * mean)
            return shifted.chance() >= CHANCE_TO_DECIDE

        moved = _first(np.geomspace(1e-7, 1, 4000), decides)
        return None if moved is None else self.least + self.width * (1 - moved) * mean


def growth_to_decide(prospects: Sequence[Prospect], *, every: bool) -> float | None:
    """How many times the units would decide `every` one, or else any, with `CHANCE_TO_DECIDE`."""

    def decides(growth: float) -> bool:
        chances = [each.chance(growth) for each in prospects]
        together = math.prod(chances) if every else 1 - math.prod(1 - each for each in chances)
        return together >= CHANCE_TO_DECIDE

    return _first(np.geomspace(0.5, _MOST_FRESH / min(it.n for it in prospects), 2000), decides)


def growth_by_margin(margin: float, gap: float) -> float:
    """How many times the units would bring a bound's margin, and a sample's luck, within a gap.

    Both shrink as the root of the size, and at δ = 0.05 the luck is at most half of the margin.
    """
    return (1.5 * margin / gap) ** 2


def _first(points: Floats, holds: Callable[[float], bool]) -> float | None:
    at = bisect.bisect_left(points.tolist(), True, key=holds)
    return float(points[at]) if at < len(points) else None


def _in_units(certificate: Certificate, uppers: list[float]) -> Floats:
    least, width = certificate.proofs[certificate.claims[0].proof].about().span()
    return np.asarray(float(least) + 2 * (float(width / 2) * np.array(uppers)))


def _projection(certificate: Certificate) -> _Projection | None:
    """None where there is nothing to project, or the rule does not give the certified bound."""
    claim = certificate.claims[0]
    proof, *others = certificate.proofs[claim.proof].leaves()
    if others or not claim.n or claim.bound != getattr(proof, "bound", None):
        return None
    if proof.quantity.mean.weighing:  # its counts are not those of its losses
        return None
    shares = {entry.key: entry.delta for entry in certificate.ledger if entry.proof == claim.proof}
    kl = math.inf if claim.kl is None else claim.kl
    try:
        match proof:
            case SelectionProof() if proof.bound in WHOLE_COUNTS:
                found = _of_counts(proof, shares["upper"], kl)
            case SelectionProof() | CalculationProof():
                found = _of_method(proof, shares, kl)
            case PosteriorProof():
                found = _of_posterior(proof, shares)
            case DrawnProof():
                found = _of_drawn(proof, shares)
            case TailProof():
                found = _of_tails(proof, shares)
            case _:
                return None
        if math.isinf(found.kl):
            return None
        (reached,) = _in_units(certificate, [found.at_size(claim.n)])
    except InputError:  # the verifier's balls reach further than floats do
        return None
    upper = claim.upper - sum(part.value for part in claim.parts if part.name == ROOM)
    margin = abs(upper - claim.empirical_risk)
    return found if margin and abs(reached - upper) <= _MISS * margin else None


def _retuned(lam: float, knob: Knob, n: int, size: int) -> float:
    """The user's λ as it would have been chosen for another size."""
    return min(lam * math.sqrt(n / size), knob.largest_useful)


def _of_method(proof: SelectionProof | CalculationProof, shares: Shares, kl: float) -> _Projection:
    bound, typical_kl = BOUNDS[proof.bound], 0.0
    issued = Method(bound, shares, proof.parameters)
    if isinstance(proof, SelectionProof):
        issued = replace(issued, weights=proof.weights, tiers=proof.tiers)
        typical_kl = math.log(proof.prior.tried) if isinstance(proof.prior, UniformPrior) else kl
        chosen = proof.posteriors[0]
        masses = np.array([proof.candidates[member].losses for member in chosen.members], float)
        histogram = np.array(chosen.weights) @ masses
    else:
        histogram = np.array([1 - proof.risk, proof.risk])
    histogram /= histogram.sum()
    delta = float(issued.deltas("upper").sum())
    setting = Setting(
        n=proof.n, delta=delta, typical_kl=typical_kl, paired=proof.quantity.baseline is not None
    )

    def upper(method: Method, n: int) -> float:
        tally = Tally.like(histogram, n, whole=bound.zero_one_only)
        each = Statistics.of_candidates(tally, np.ones(1), method.bets)
        return float(method.uppers("upper", replace(each, kl=np.array([kl])))[0])

    def at_size(n: int) -> float:
        if getattr(proof, "anytime", False):
            return upper(issued, n)
        lam = None
        if bound.knob and (proof.own_lambda or (proof.parameters and not bound.knob.in_advance)):
            lam = _retuned(proof.parameters[0], bound.knob, proof.n, n)
        return min(upper(issued, n), upper(bound.plan(replace(setting, n=n, lam=lam)), n))

    def at_point(lam: float, delta: float) -> float:
        return upper(bound.plan(replace(setting, delta=delta, lam=lam)), proof.n)

    paid = bound.points(issued)
    tuning = _Tuning(bound.knob, at_point, paid) if bound.knob and paid else None
    risk = float(histogram @ np.linspace(0, 1, len(histogram)))
    return _Projection(risk, kl, delta, at_size, tuning, bound.zero_one_only)


def _of_counts(proof: SelectionProof, delta: float, kl: float) -> _Projection:
    column = proof.candidates[proof.posteriors[0].members[0]].losses
    assert isinstance(column, Counted)
    values, shares = np.array([column.knots]) / GRID_STEPS, np.array([column.counts]) / proof.n
    risk, zero_one = column.total / GRID_STEPS / proof.n, set(column.knots) <= {0, GRID_STEPS}
    added, scatter = float((values * shares).sum()) - risk, column.scatter / GRID_STEPS

    def at_size(n: int) -> float:
        counts = np.rint(n * shares) if zero_one else n * shares
        surprise, growth = np.array([kl - math.log(delta)]), math.sqrt(n / proof.n)
        return float(gaffke_upper(values, counts, surprise, n * added, growth * scatter).upper[0])

    return _Projection(risk, kl, delta, at_size, whole_errors=zero_one)


def _of_posterior(proof: PosteriorProof, shares: Shares) -> _Projection:
    # More data would not shrink the allowance for sampling, so it stays with the sample's figure.
    risk, kl = posterior.allowed_risk(proof, shares), posterior.complexity(proof)
    delta, c, knob = shares["theorem"], proof.c, BOUNDS[proof.bound].knob

    def upper(c: float | None, delta: float, n: int = proof.n) -> float:
        return posterior.theorem(msgspec.structs.replace(proof, n=n, c=c), risk, kl, delta)

    if c is None or knob is None:
        return _Projection(risk, kl, delta, lambda n: upper(None, delta, n))

    def at_size(n: int) -> float:
        return min(upper(each, delta, n) for each in (c, _retuned(c, knob, proof.n, n)))

    return _Projection(risk, kl, delta, at_size, _Tuning(knob, upper, [(c, delta)]))


def _of_drawn(proof: DrawnProof, shares: Shares) -> _Projection:
    bound, kl = BOUNDS[proof.bound], max(posterior.complexity(proof), 0.0)
    issued = posterior.drawn_method(proof, shares)
    # As above, the allowance for sampling stays with the sample's figure.
    of = posterior.drawn_statistics(proof, shares, issued, "upper", kl)
    delta = float(issued.deltas("upper").sum())

    def upper(lam: float | None, delta: float, n: int = proof.n) -> float:
        method = bound.plan(Setting(n=n, delta=delta, lam=lam)) if bound.takes_lambda else issued
        return float(method.uppers("upper", replace(of, n=n))[0])

    def at_size(n: int) -> float:
        lam = None
        if bound.knob and len(proof.parameters) == 1:
            lam = _retuned(proof.parameters[0], bound.knob, proof.n, n)
        return min(float(issued.uppers("upper", replace(of, n=n))[0]), upper(lam, delta, n))

    paid = bound.points(issued) if bound.takes_lambda else []
    tuning = _Tuning(bound.knob, upper, paid) if bound.knob and paid else None
    return _Projection(float(of.risk[0]), kl, delta, at_size, tuning)


def _of_tails(proof: TailProof, shares: Shares) -> _Projection:
    knob = Knob("λ", 0.99 / proof.tail_scale if proof.tail_scale else math.inf)
    paid = [(lam, shares[f"upper/{index}"]) for index, lam in enumerate(proof.parameters)]

    def upper(lam: float, delta: float, n: int = proof.n) -> float:
        return calculation.tail_upper(msgspec.structs.replace(proof, n=n), proof.kl, lam, delta)

    def at_size(n: int) -> float:
        retuned = [(_retuned(lam, knob, proof.n, n), delta) for lam, delta in paid]
        return min(upper(*point, n) for point in (*paid, *retuned))

    delta = sum(delta for _, delta in paid)
    return _Projection(proof.risk, proof.kl, delta, at_size, _Tuning(knob, upper, paid))


def _classic(found: _Projection, n: int) -> _Tuning:
    """Hoeffding's bound on the same figures, for a bound that has no knob of its own."""
    bound = BOUNDS["hoeffding"]
    assert bound.knob is not None
    of = Statistics(n, np.array([found.risk]), np.empty((0, 1)), np.array([max(found.kl, 0.0)]))

    def upper(lam: float, delta: float) -> float:
        return float(bound.plan(Setting(n=n, delta=delta, lam=lam)).uppers("upper", of)[0])

    return _Tuning(bound.knob, upper, [])


@dataclass(frozen=True)
class LabelsAlone:
    """The bound without a judge, and how many labels would leave the margin that it left."""

    upper: float
    worth: int


def labels_alone(
    certificate: Certificate, labels: int, mean: float, spread: float
) -> LabelsAlone | None:
    """For two-valued labels with this mean and deviation, in the user's terms, as 0-1 ones are."""
    claim = certificate.claims[0]
    proof = certificate.proofs[claim.proof]
    judged = proof.about().layer(Judged)
    if judged is None or claim.vacuous or claim.kl is None or not 0 < labels <= 10**12:
        return None
    least, width = map(float, judged.of.span())
    loss = judged.top - mean if judged.scores else mean
    centre = min(max((loss - least) / width, 0.0), 1.0)
    widest = math.sqrt(centre * (1 - centre))
    reach = min(abs(spread) / width / widest, 1.0) if widest else 0.0
    values = np.array([centre * (1 - reach), centre + (1 - centre) * reach])
    sizes = np.unique(np.ceil(labels * np.append(np.geomspace(0.02, 200, 81), 1)))
    counts = np.column_stack([sizes - np.rint(centre * sizes), np.rint(centre * sizes)])
    delta = sum(e.delta for e in certificate.ledger if e.proof == claim.proof and "upper" in e.key)
    surprise = np.full(len(sizes), claim.kl - math.log(delta or certificate.delta))
    uppers = gaffke_upper(np.broadcast_to(values, counts.shape), counts, surprise).upper
    margins = width * np.maximum.accumulate((uppers - counts @ values / sizes)[::-1])
    worth = np.interp(claim.upper - claim.empirical_risk, margins, np.log(sizes[::-1]))
    upper = min(loss + float(margins[sizes[::-1] == labels][0]), least + width)
    return LabelsAlone(upper, int(float(f"{math.exp(worth):.2g}")))
