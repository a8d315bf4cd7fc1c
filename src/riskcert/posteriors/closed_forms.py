"""The KL between two distributions of one number, in ball arithmetic, so that nothing cancels.

A function here gives None where it knows no closed form. The posterior is within the prior's ends.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from flint import arb

INFINITE = arb.pos_inf()

_MOST_TERMS = 10**5
_SPECIAL_CASES: dict[str, tuple[str, dict[str, float]]] = {
    "expon": ("gamma", {"a": 1}),
    "uniform": ("beta", {"a": 1, "b": 1}),
    "halfnorm": ("truncnorm", {"a": 0, "b": float("inf")}),
    "cauchy": ("t", {"df": 1}),
    "bernoulli": ("binom", {"n": 1}),
}


class Entry:
    """One entry's distribution, with SciPy's names. A finite one has `masses` before its shift."""

    def __init__(
        self, family: str, parameters: Mapping[str, float], masses: Mapping[float, arb]
    ) -> None:
        self.family, fixed = _SPECIAL_CASES.get(family, (family, {}))
        self._parameters, self.masses = {**parameters, **fixed}, masses

    def __getattr__(self, name: str) -> arb:
        return arb(self._parameters[name])


def entry_kl(q: Entry, p: Entry, *, discrete: bool) -> arb | None:
    if discrete:
        return _discrete(q, p)
    if q.family == p.family == "t" and q.df == p.df == 1:
        return ((_square(q.scale + p.scale) + _square(q.loc - p.loc)) / 4 / q.scale / p.scale).log()
    if (own := _standard(q)) is None or (cross := _cross_entropy(q, own, p)) is None:
        return None
    return cross + (p.scale / q.scale).log() - own.entropy


def categorical_kl(pairs: Iterable[tuple[arb, arb]]) -> arb:
    """From the posterior's and the prior's mass at each value."""
    terms = (INFINITE if p == 0 else q * (q / p).log() for q, p in pairs if not q.is_zero())
    return sum(terms, arb(0))


def dirichlet_kl(q: Sequence[arb], p: Sequence[arb]) -> arb:
    total, prior_total = sum(q, arb(0)), sum(p, arb(0))
    terms = (
        b.lgamma() - a.lgamma() + (a - b) * (a.digamma() - total.digamma())
        for a, b in zip(q, p, strict=True)
    )
    return sum(terms, total.lgamma() - prior_total.lgamma())


@dataclass(frozen=True)
class _Standard:
    """Of the variable Z that has `loc` 0 and `scale` 1. `log` is E ln Z, and `rest` E ln(1 − Z)."""

    entropy: arb
    mean: arb
    variance: arb
    log: arb | None = None
    rest: arb | None = None


def _standard(q: Entry) -> _Standard | None:
    zero, normal = arb(0), _log_root_two_pi() + 0.5
    match q.family:
        case "norm":
            return _Standard(normal, zero, arb(1))
        case "laplace":
            return _Standard(1 + arb(2).log(), zero, arb(2))
        case "logistic":
            return _Standard(arb(2), zero, _square(arb.pi()) / 3)
        case "lognorm":
            spread = _square(q.s)
            variance = spread.expm1() * spread.exp()
            return _Standard(normal + q.s.log(), (spread / 2).exp(), variance, zero)
        case "gamma":
            log = q.a.digamma()
            return _Standard(q.a + q.a.lgamma() - (q.a - 1) * log, q.a, q.a, log)
        case "beta":
            total = q.a + q.b
            log, rest = (each.digamma() - total.digamma() for each in (q.a, q.b))
            entropy = _log_beta(q.a, q.b) - (q.a - 1) * log - (q.b - 1) * rest
            variance = q.a * q.b / (total * total * (total + 1))
            return _Standard(entropy, q.a / total, variance, log, rest)
        case "t" if q.df.is_finite():
            half = q.df / 2
            entropy = (half + 0.5) * ((half + 0.5).digamma() - half.digamma())
            entropy += q.df.log() / 2 + _log_beta(half, arb(0.5))
            return _Standard(entropy, zero, q.df / (q.df - 2) if q.df > 2 else INFINITE)
        case "truncnorm":
            mass = _normal_mass(q.a, q.b)
            ends = [(sign, end) for sign, end in ((1, q.a), (-1, q.b)) if end.is_finite()]
            mean = sum((sign * _bell(end) for sign, end in ends), zero) / mass
            square = 1 + sum((sign * end * _bell(end) for sign, end in ends), zero) / mass
            entropy = _log_root_two_pi() + mass.log() + square / 2
            return _Standard(entropy, mean, square - _square(mean))
    return None


def _cross_entropy(q: Entry, own: _Standard, p: Entry) -> arb | None:
    """−E ln f(Y), where f is the prior's standard density and Y = (X − p.loc)/p.scale."""
    shift, ratio = (q.loc - p.loc) / p.scale, q.scale / p.scale
    mean = shift + ratio * own.mean
    log = own.log + ratio.log() if own.log is not None and q.loc == p.loc else None
    match p.family:
        case "norm" | "truncnorm":
            if not own.variance.is_finite():
                return INFINITE
            cut = _normal_mass(p.a, p.b).log() if p.family == "truncnorm" else 0
            return _log_root_two_pi() + cut + (_square(ratio) * own.variance + _square(mean)) / 2
        case "laplace" if (distance := _mean_distance(q, -shift / ratio)) is not None:
            return arb(2).log() + ratio * distance
        case "gamma" if p.a == 1 or log is not None:
            return p.a.lgamma() + mean - (0 if log is None else (p.a - 1) * log)
        case "beta" if p.a == p.b == 1:
            return arb(0)
        case "beta" if log is not None and own.rest is not None and q.scale == p.scale:
            return _log_beta(p.a, p.b) - (p.a - 1) * log - (p.b - 1) * own.rest
        case "lognorm" if log is not None and q.family == "lognorm":
            spread = (_square(q.s) + _square(log)) / (2 * _square(p.s))
            return _log_root_two_pi() + p.s.log() + log + spread
    return None


def _mean_distance(q: Entry, point: arb) -> arb | None:
    """E|Z − point|."""
    match q.family:
        case "norm":
            return 2 * _bell(point) + point * (point / arb(2).sqrt()).erf()
        case "laplace":
            return abs(point) + (-abs(point)).exp()
        case "beta" if q.a == q.b == 1:
            return (point * abs(point) + (1 - point) * abs(1 - point)) / 2
    return None


def _discrete(q: Entry, p: Entry) -> arb | None:
    match q.family if q.family == p.family and q.loc == p.loc else None:
        case "binom" if q.n == p.n > 0:
            return q.n * categorical_kl([(q.p, p.p), (1 - q.p, 1 - p.p)])
        case "geom":
            return categorical_kl([(q.p, p.p), (1 - q.p, 1 - p.p)]) / q.p
        case "poisson":
            return categorical_kl([(q.mu, p.mu)]) + p.mu - q.mu
        case "randint":
            inside = p.low <= q.low and q.high <= p.high
            return ((p.high - p.low) / (q.high - q.low)).log() if inside else INFINITE
    values, own, other = _values(q), _mass(q), _mass(p)
    if values is None or own is None or other is None:
        return None
    return categorical_kl((own(value), other(value + q.loc - p.loc)) for value in values)


def _values(q: Entry) -> list[arb] | None:
    if q.family == "finite":
        return list(map(arb, q.masses))
    if q.family not in ("binom", "randint"):
        return None
    low, high = (0, float(q.n) + 1) if q.family == "binom" else (float(q.low), float(q.high))
    return list(map(arb, range(int(low), int(high)))) if high - low <= _MOST_TERMS else None


def _mass(of: Entry) -> Callable[[arb], arb] | None:
    """The mass at a value, before the shift by `loc`."""

    def choices(k: arb) -> arb:
        return ((of.n + 1).lgamma() - (k + 1).lgamma() - (of.n - k + 1).lgamma()).exp()

    if of.family == "finite":
        return lambda k: of.masses.get(float(k), arb(0))
    formulas: dict[str, Callable[[arb], arb | int]] = {
        "binom": lambda k: 0 <= k <= of.n and choices(k) * of.p**k * (1 - of.p) ** (of.n - k),
        "randint": lambda k: of.low <= k < of.high and 1 / (of.high - of.low),
        "poisson": lambda k: k >= 0 and of.mu**k * (-of.mu - (k + 1).lgamma()).exp(),
        "geom": lambda k: k >= 1 and of.p * (1 - of.p) ** (k - 1),
    }
    formula = formulas.get(of.family)
    return formula and (lambda k: arb(k.is_integer() and formula(k)))


def _square(x: arb) -> arb:
    return x * x


def _log_root_two_pi() -> arb:
    return (2 * arb.pi()).log() / 2


def _bell(x: arb) -> arb:
    return (-_square(x) / 2 - _log_root_two_pi()).exp()


def _normal_mass(low: arb, high: arb) -> arb:
    if high < 0:  # tails are taken on the side where they are small
        low, high = -high, -low
    above = (
        (end / arb(2).sqrt()).erfc() / 2 if end.is_finite() else arb(int(end < 0))
        for end in (low, high)
    )
    return next(above) - next(above)


def _log_beta(a: arb, b: arb) -> arb:
    return a.lgamma() + b.lgamma() - (a + b).lgamma()
