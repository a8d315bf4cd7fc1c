"""One SciPy distribution, in any of its styles: an independent factor of a prior or posterior."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from riskcert.bounds.rounding import quiet
from riskcert.errors import InputError
from riskcert.posteriors.samplers import from_generator, require_memoryless

Floats = NDArray[np.float64]
Draw = Callable[[np.random.Generator, int], Any]

VOLUME, COUNTING = "volume", "counting"

# SciPy wraps their draws round a circle, which their densities do not describe.
_WRAPPED = ("vonmises", "wrapcauchy")
_FILLING_SPACE = ("multivariate_t", "matrix_normal")
_PARAMETERS = {"dirichlet": ("alpha",), "multinomial": ("n", "p")}


@dataclass(frozen=True, kw_only=True)
class Factor:
    """`draw` and `log_density` work on a stack of values of `shape`, along a new first axis.

    `family` is SciPy's name, where it is known for certain, and then `parameters` has them all by
    name. Two densities can be compared only on one `measure`. A factor with a `support` has
    independent entries, each between its two ends, and a log density for each entry.
    """

    draw: Draw
    log_density: Callable[[NDArray[Any]], Any] | None
    measure: str
    family: str | None = None
    parameters: Mapping[str, Floats] = field(default_factory=dict)
    support: tuple[Floats, Floats] | None = None

    @cached_property
    def specimen(self) -> NDArray[Any]:
        """Two draws that show its shape and type. They certify nothing, so their seed is fixed."""
        return np.asarray(self.draw(np.random.default_rng(0), 2))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.specimen.shape[1:]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def name(self) -> str:
        return self.family or "custom"


@quiet
def factor_of(given: Any, place: str) -> Factor | None:
    """None if it is no distribution. `place` names it in errors."""
    try:
        if (factor := _read(given)) is None:
            return None
        # Draws along the wrong axis can look right for one count, but not for two.
        drawn, three = factor.specimen, np.shape(factor.draw(np.random.default_rng(0), 3))
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Nothing can be drawn from {place} ({error}). Give it valid parameters, as in "
            "scipy.stats.norm(0, 1)."
        ) from error
    if drawn.dtype.kind not in "biuf" or not drawn.size:
        raise InputError(f"Two draws from {place} are not two arrays of numbers, stacked.")
    if (drawn.shape, three) != ((2, *factor.shape), (3, *factor.shape)):
        raise InputError(
            f"Two draws from {place} have shape {drawn.shape}, and three {three}. Let its rvs "
            "stack `size` draws along the first axis."
        )
    if np.isnan(drawn).any() or not all(np.isfinite(x).all() for x in _places(factor)):
        raise InputError(f"A parameter of {place} is not finite, or not in its range. Correct it.")
    if factor.family is None:
        require_memoryless(lambda rng: factor.draw(rng, 2), place)
    return factor


def _places(factor: Factor) -> list[Floats]:
    return [x for name, x in factor.parameters.items() if name in ("loc", "scale")]


def _read(given: Any) -> Factor | None:
    if isinstance(given, stats.rv_continuous | stats.rv_discrete):
        given = given()
    if isinstance(getattr(given, "dist", None), stats.rv_continuous | stats.rv_discrete):
        return _frozen(given)
    if "_ProbabilityDistribution" in _lineage(given):
        return _random_variable(given)
    return _joint(given) if hasattr(given, "rvs") else None


def _lineage(given: object) -> list[str]:
    """SciPy's own classes among its bases, by name, since SciPy exports few of them."""
    return [kind.__name__ for kind in type(given).__mro__ if kind.__module__.startswith("scipy.")]


def _own_class(given: object) -> str:
    """Its class, if that is SciPy's own. A subclass could be any distribution."""
    return type(given).__name__ if type(given).__module__.startswith("scipy.") else ""


def _floats(**parameters: Any) -> dict[str, Floats]:
    return {name: np.array(value, dtype=np.float64) for name, value in parameters.items()}


def _support(given: Any) -> tuple[Floats, Floats]:
    low, high = np.broadcast_arrays(*given.support())
    return low.astype(np.float64), high.astype(np.float64)


def _frozen(given: Any) -> Factor:
    kind, discrete = given.dist, isinstance(given.dist, stats.rv_discrete)
    names = [*(kind.shapes or "").replace(",", " ").split(), "loc", "scale"]
    by_position = dict(zip(names, given.args, strict=False))
    parameters = _floats(**{"loc": 0, "scale": 1, **by_position, **given.kwds})
    shape = np.broadcast_shapes(*(x.shape for x in parameters.values()))
    name = str(kind.name)
    family = name if type(getattr(stats, name, None)) is type(kind) else None
    if _own_class(kind) == "rv_sample":
        # SciPy takes weights whose sum is only near 1, and gives what is left to the first value.
        weights = kind.pk / kind.pk.sum()
        given = stats.rv_discrete(values=(kind.xk, weights))(*given.args, **given.kwds)
        family, parameters = "finite", parameters | _floats(values=kind.xk, weights=weights)
    elif discrete and (parameters["loc"] % 1).any():
        raise ValueError("SciPy cuts the draws of a discrete distribution to whole numbers")
    density = given.logpmf if discrete else given.logpdf
    return Factor(
        draw=lambda rng, count: given.rvs(size=(count, *shape), random_state=rng),
        log_density=None if family in _WRAPPED else density,
        measure=COUNTING if discrete else VOLUME,
        family=family,
        parameters=parameters,
        support=None if family in _WRAPPED else _support(given),
    )


def _random_variable(given: Any) -> Factor:
    discrete = "DiscreteDistribution" in _lineage(given)
    family, parameters = _family_of(given)
    return Factor(
        draw=lambda rng, count: given.sample((count,), rng=rng),
        log_density=given.logpmf if discrete else given.logpdf,
        measure=COUNTING if discrete else VOLUME,
        family=family,
        parameters=parameters,
        support=_support(given),
    )


def _family_of(variable: Any) -> tuple[str | None, dict[str, Floats]]:
    """A random variable as a frozen distribution would name it."""
    match _own_class(variable):
        case "Normal" | "StandardNormal":
            return "norm", _floats(loc=variable.mu, scale=variable.sigma)
        case "Uniform":
            return "uniform", _floats(loc=variable.a, scale=variable.b - variable.a)
        case "Logistic":
            return "logistic", _floats(loc=0, scale=1)
        case "Binomial":
            return "binom", _floats(n=variable.n, p=variable.p, loc=0, scale=1)
        case "ShiftedScaledDistribution":
            family, inner = _family_of(variable._dist)
            if family in ("norm", "uniform", "logistic"):
                loc, scale = variable.loc + variable.scale * inner["loc"], variable.scale
                if family == "uniform":
                    loc = variable.support()[0]
                return family, _floats(loc=loc, scale=np.abs(scale) * inner["scale"])
    return None, {}


def _joint(given: Any) -> Factor:
    """A frozen multivariate distribution, or the user's own object with the same methods."""
    family = _own_class(given).removesuffix("_frozen") or None
    if family and family.endswith("_gen"):
        raise ValueError("it has no parameters")
    in_pairs = family == "normal_inverse_gamma"  # its two numbers come and go as two arrays

    def draw(rng: np.random.Generator, count: int) -> Any:
        # SciPy drops the first axis of a single draw.
        drawn = from_generator(lambda own: given.rvs(size=max(count, 2), random_state=own), rng)
        stack = np.stack(drawn, axis=-1) if in_pairs else np.asarray(drawn)
        return stack[:1] if count == 1 else stack

    def at(value: NDArray[Any]) -> Any:
        try:
            return density(*value) if in_pairs else density(value)  # type: ignore[misc]
        except ValueError:
            if family is None:
                raise
            return -np.inf  # SciPy's answer to a point off a simplex or a sphere

    discrete = hasattr(given, "logpmf")
    density = given.logpmf if discrete else getattr(given, "logpdf", None)
    fills = family is None or (family in _FILLING_SPACE and not _is_singular(given))
    factor = Factor(
        draw=draw,
        log_density=density and (lambda values: np.hstack([at(value) for value in values])),
        measure=COUNTING if discrete else VOLUME if fills else str(family),
        family=family,
        parameters=_floats(**{x: getattr(given, x) for x in _PARAMETERS.get(str(family), ())}),
    )
    if _is_singular(given):
        return replace(factor, log_density=None)
    return _gaussian(given, factor) if family == "multivariate_normal" else factor


def _is_singular(given: Any) -> bool:
    spread = getattr(given, "cov_object", None) or getattr(given, "shape_info", None)
    return bool(spread and spread.rank < given.dim)


def _gaussian(given: Any, factor: Factor) -> Factor:
    """The draws and the KL use one Cholesky factor, so they are of exactly one distribution."""
    mean, covariance = np.array(given.mean, dtype=np.float64), np.atleast_2d(given.cov)
    if np.abs(covariance - covariance.T).max() > 1e-6 * np.abs(covariance).max():
        raise ValueError("its covariance is not symmetric")
    root = np.linalg.cholesky(covariance)
    return replace(
        factor,
        draw=lambda rng, count: mean + rng.standard_normal((count, len(mean))) @ root.T,
        log_density=given.logpdf,
        measure=VOLUME,
        parameters={"loc": mean, "root": root},
    )
