"""A prior or a posterior, however the user gave it.

Inside riskcert, hypotheses are *points*: an array with a row for each. The user's functions get
them back in the user's own form.
"""

import copy
import hashlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskcert.errors import InputError
from riskcert.posteriors.factors import VOLUME, Factor, Floats, factor_of
from riskcert.posteriors.samplers import from_generator, require_memoryless

Points = NDArray[Any]
Path = tuple[Any, ...]


class Distribution(ABC):
    """`role` is "prior" or "posterior", for errors. `size` is the length of a point."""

    role: str
    size: int
    has_density: bool
    continuous: NDArray[np.bool_]
    """Which entries of a point have a density in volume, so that a random walk can move them."""
    description: str
    """Families and counts alone, so that it is safe to publish."""
    sha256: str

    @abstractmethod
    def draw(self, rng: np.random.Generator, count: int) -> Points:
        """Independent draws, whose only source of chance is `rng`."""

    @abstractmethod
    def log_density(self, points: Points) -> Floats:
        """One for each point, and −∞ outside the support."""

    @abstractmethod
    def hypothesis(self, point: Points) -> Any:
        """One point in the user's form."""

    @abstractmethod
    def stacked(self, points: Points) -> Any:
        """Many in the user's form, in which each array has a new first axis."""

    @abstractmethod
    def point(self, hypothesis: Any) -> Points:
        """The inverse of `hypothesis`."""


def distribution_of(given: Any, role: str) -> Distribution:
    """From a SciPy distribution, lists and dictionaries of them, or a function of a generator."""
    is_sampler = callable(given) and not isinstance(given, type) and not hasattr(given, "rvs")
    return OwnSampler(given, role) if is_sampler else Product(given, role)


class Product(Distribution):
    """Independent factors, by their paths in the user's lists and dictionaries. Points are floats.

    The paths are sorted, so two dictionaries with the same keys lay their points out alike.
    """

    def __init__(self, given: Any, role: str) -> None:
        self.role, found = role, dict[Path, Factor]()
        self._form = _mapped(given, lambda path, part: found.update({path: self._read(path, part)}))
        if not found:
            raise InputError(f"The {role} is empty. Give at least one distribution.")
        self.factors = {path: found[path] for path in sorted(found, key=repr)}
        factors = self.factors.values()
        sizes = [factor.size for factor in factors]
        ends = np.cumsum(sizes).tolist()
        self.columns = dict(zip(self.factors, map(slice, [0, *ends], ends), strict=False))
        self.size = ends[-1]
        self.has_density = all(factor.log_density for factor in factors)
        movable = [factor.measure == VOLUME and bool(factor.log_density) for factor in factors]
        self.continuous = np.repeat(movable, sizes)
        counts = Counter[str]()
        digest = hashlib.sha256()
        for path, factor in self.factors.items():
            counts[factor.name] += factor.size
            digest.update(repr((path, factor.name, factor.shape)).encode())
            known = factor.parameters if factor.family else {}
            for values in [known[name] for name in sorted(known)] or [factor.specimen]:
                digest.update(values.astype("<f8").tobytes())
        self.description = ", ".join(f"{name} × {count:,}" for name, count in counts.items())
        self.sha256 = digest.hexdigest()

    def place(self, path: Path) -> str:
        return f"the {self.role}" + "".join(f"[{key!r}]" for key in path)

    def _read(self, path: Path, part: Any) -> Factor:
        if factor := factor_of(part, self.place(path)):
            return factor
        if np.asarray(part).dtype.kind in "biuf":
            raise InputError(
                f"There are numbers in {self.place(path)}, not a distribution. Samples, such as a "
                "Markov chain's, have no known KL: fit a distribution to them, or use "
                "riskcert.gibbs. For weights on a finite set, give "
                "scipy.stats.rv_discrete(values=(range(len(weights)), weights))."
            )
        raise InputError(
            f"There is a {type(part).__name__} in {self.place(path)}. Give a SciPy distribution "
            "such as scipy.stats.norm(0, 1), lists or dictionaries of them, or one function that "
            "draws a whole hypothesis from a NumPy generator."
        )

    def draw(self, rng: np.random.Generator, count: int) -> Points:
        parts = [np.reshape(each.draw(rng, count), (count, -1)) for each in self.factors.values()]
        return np.concatenate(parts, axis=1, dtype=np.float64)

    def values(self, points: Points, path: Path) -> Floats:
        """One factor's part of each point, in that factor's shape."""
        return points[:, self.columns[path]].reshape(len(points), *self.factors[path].shape)

    def log_density(self, points: Points) -> Floats:
        total = np.zeros(len(points))
        for path, factor in self.factors.items():
            if factor.log_density is None:
                raise InputError(f"SciPy has no usable density for {self.place(path)}.")
            with np.errstate(all="ignore"):
                each = factor.log_density(self.values(points, path))
                total += np.reshape(each, (len(points), -1)).sum(axis=1)
        return np.where(np.isnan(total), -np.inf, total)

    def _typed(self, points: Points, path: Path) -> NDArray[Any]:
        """A copy, so that the user's function cannot change the points."""
        return self.values(points, path).astype(self.factors[path].specimen.dtype)

    def hypothesis(self, point: Points) -> Any:
        return _mapped(self._form, lambda path, _: self._typed(point[None], path)[0])

    def stacked(self, points: Points) -> Any:
        return _mapped(self._form, lambda path, _: self._typed(points, path))

    def point(self, hypothesis: Any) -> Points:
        return np.concatenate(list(self._parts(hypothesis)))

    def _parts(self, hypothesis: Any) -> Iterator[Floats]:
        for path, factor in self.factors.items():
            try:
                part = hypothesis
                for key in path:
                    part = part[key]
                yield np.asarray(part, dtype=np.float64).reshape(factor.size)
            except (LookupError, TypeError, ValueError) as error:
                raise InputError(
                    f"A hypothesis lacks numbers of shape {factor.shape} for {self.place(path)}. "
                    "Give it in the form of a draw."
                ) from error


def _mapped(form: Any, change: Callable[[Path, Any], Any], path: Path = ()) -> Any:
    """The same lists, tuples and dictionaries, with each thing in them changed."""
    if isinstance(form, Mapping):
        return {key: _mapped(part, change, (*path, key)) for key, part in form.items()}
    if isinstance(form, list | tuple):
        parts = [_mapped(part, change, (*path, at)) for at, part in enumerate(form)]
        return parts if isinstance(form, list) else tuple(parts)
    return change(path, form)


class OwnSampler(Distribution):
    """The user's `sample(rng)`, which may return anything. A point holds that one object."""

    size, has_density, continuous = 1, False, np.zeros(1, np.bool_)
    description, sha256 = "the user's own sampler", ""

    def __init__(self, sample: Callable[[np.random.Generator], Any], role: str) -> None:
        self.role, self._sample = role, sample
        require_memoryless(lambda rng: from_generator(sample, rng), f"the {role}")

    def draw(self, rng: np.random.Generator, count: int) -> Points:
        points = np.empty((count, 1), dtype=object)
        for row in points:
            drawn = from_generator(self._sample, rng)
            # A sampler may fill in one model again and again.
            row[0] = copy.deepcopy(drawn) if count > 1 else drawn
        return points

    def log_density(self, points: Points) -> Floats:
        raise InputError(
            f"The {self.role} is a function, which has no density. Give a SciPy distribution, or "
            "an object with rvs(size, random_state) and logpdf or logpmf."
        )

    def hypothesis(self, point: Points) -> Any:
        return point[0]

    def stacked(self, points: Points) -> Any:
        return _stacked(points[:, 0].tolist())

    def point(self, hypothesis: Any) -> Points:
        point = np.empty(1, dtype=object)
        point[0] = hypothesis
        return point


def _stacked(hypotheses: list[Any]) -> Any:
    first = hypotheses[0]
    if isinstance(first, Mapping):
        return {key: _stacked([each[key] for each in hypotheses]) for key in first}
    if isinstance(first, list | tuple):
        parts = [_stacked(list(part)) for part in zip(*hypotheses, strict=True)]
        return parts if isinstance(first, list) else tuple(parts)
    return np.array(hypotheses)
