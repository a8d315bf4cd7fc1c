"""Running the audit, and what it finds."""

import difflib
import math
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import binomtest

from riskcert.audit.catalogue import subject_of, subjects
from riskcert.audit.problems import Enumerated, Expectation, Problem, Simulated, Subject, failed
from riskcert.chance import checked_seed
from riskcert.errors import InputError, refusal
from riskcert.progress import progress_bar
from riskcert.rules.budget import Budget, checked_count

# An exact bound attains δ, and an audit has a hundred rows: none may be accused by luck.
_CONFIDENCE = 1 - 1e-5
_ROUNDING = 1e-9
_BATCH = 1000


@dataclass(frozen=True, kw_only=True)
class Finding:
    """How often one method's bound was wrong on one problem.

    Attributes:
        method: A name from `methods`, or that of your function.
        expected: What theory says: it "holds", it "fails" (a pitfall), or it is "unproved".
        problem: The name of the problem, whose true risk is known.
        n: The number of rows in one sample.
        delta: The failure rate that the method was allowed.
        samples: How many samples were simulated, or None if all were enumerated.
        failure_rate: The share of them on which the bound was wrong.
        interval: Holds the true failure rate with probability 99.999%.
        mean_slack: The mean distance from the truth to the bound, for the posterior and the side
            where it is least.

    Examples:
        >>> measure("exact", samples=100)[0].exceeds_delta
        False
    """

    method: str
    expected: Expectation
    problem: str
    n: int
    delta: float
    samples: int | None
    failure_rate: float
    interval: tuple[float, float]
    mean_slack: float

    @property
    def exceeds_delta(self) -> bool:
        """Whether the method is shown to fail more than δ. False does not prove that it holds."""
        return self.interval[0] > self.delta * (1 + _ROUNDING)


def methods() -> dict[str, Expectation]:
    """List what can be audited.

    Returns:
        The names that `measure` takes, each with what theory says of it.

    Examples:
        >>> methods()["exact"]
        'holds'
    """
    return {subject.name: subject.expected for subject in subjects()}


def measure(
    method: str | Sequence[str] | Callable[..., Any] | None = None,
    delta: float = 0.05,
    *,
    samples: int = 1000,
    seed: int = 0,
    anytime: bool = False,
    progress: bool = False,
) -> tuple[Finding, ...]:
    """Measure how often methods fail on problems whose true risk is known.

    Args:
        method: Names from `methods()`, by default all of them. Or your own function, called as
            `function(risk=, kl=, n=, delta=)` for an upper bound on a loss in [0, 1].
        delta: The failure rate that the methods are asked for.
        samples: Samples for each simulated problem; the slowest get a twentieth of them.
        seed: Seeds the simulations. A row does not depend on which others are run.
        anytime: Also try your function against an adversary who chooses when to stop.
        progress: Show a bar on a terminal.

    Returns:
        A finding for each method and problem.

    Examples:
        >>> [round(finding.failure_rate, 3) for finding in measure("uncorrected-winner")]
        [0.974]
    """
    delta, samples = Budget(delta).delta, checked_count(samples, "The number of samples")
    seed = checked_seed(seed)
    if anytime and not callable(method):
        raise refusal("{anytime=True} is for a function of your own. Give one, or leave that out.")
    chosen = [subject_of(method, anytime=anytime)] if callable(method) else _named(method)
    pairs = [(subject, problem) for subject in chosen for problem in subject.problems]
    findings = []
    with progress_bar("Auditing", len(pairs), show=progress) as advance:
        for subject, problem in pairs:
            findings.append(_finding(subject, problem, delta, samples, seed))
            advance(1)
    return tuple(findings)


def _named(names: str | Sequence[str] | None) -> list[Subject]:
    known = {subject.name: subject for subject in subjects()}
    wanted = list(known) if names is None else [names] if isinstance(names, str) else names
    for name in wanted:
        if name not in known:
            close = difflib.get_close_matches(str(name), known, n=1)
            raise InputError(
                f"The audit has no method called {name!r}. "
                + (f"Did you mean {close[0]!r}?" if close else f"Choose from {', '.join(known)}.")
            )
    return [known[name] for name in dict.fromkeys(wanted)]


def _finding(subject: Subject, problem: Problem, delta: float, samples: int, seed: int) -> Finding:
    count = None
    if isinstance(problem, Enumerated):
        delta = problem.delta or delta
        rate, slack = problem.outcome(delta)
        low = high = rate
    else:
        count = math.ceil(samples / problem.cost)
        rng = np.random.default_rng([seed, zlib.crc32(f"{subject.name}/{problem.name}".encode())])
        failures, slack = _simulate(problem, delta, rng, count)
        rate = failures / count
        low, high = binomtest(failures, count).proportion_ci(_CONFIDENCE)
    return Finding(
        method=subject.name,
        expected=subject.expected,
        problem=problem.name,
        n=problem.n,
        delta=delta,
        samples=count,
        failure_rate=rate,
        interval=(float(low), float(high)),
        mean_slack=slack,
    )


def _simulate(
    problem: Simulated, delta: float, rng: np.random.Generator, count: int
) -> tuple[int, float]:
    failures, total = 0, 0.0
    for start in range(0, count, _BATCH):
        margins = problem.margins(delta, rng, min(_BATCH, count - start))
        failures += int(failed(margins).sum())
        total += float(margins.sum())
    return failures, total / count
