"""The public way to certify a table: `certify`, and `Guarantee` for repeated questions."""

from numbers import Real
from typing import Any, Literal

from riskcert.certificate.document import Certificate
from riskcert.certificate.proofs.selection import ZERO_ONE_PREMISE, BoundName
from riskcert.errors import InputError
from riskcert.evidence.summary import Summariser
from riskcert.rules.assembly import declared, issue
from riskcert.rules.budget import Budget
from riskcert.rules.methods.bound import GRID_BOUNDS, checked_bound, fixed_in_advance
from riskcert.rules.selection.event import Event
from riskcert.rules.selection.priors import Choice, Prior, Weights
from riskcert.splits import checked_seed
from riskcert.tables.arguments import Missing, table_assumptions, table_of

PredictorChoice = Literal["best", "mixture"]

_LEADERS_LISTED = 10


class Guarantee:
    """Fixes the prior, the bound and δ for a table once, then certifies any posterior.

    All certificates from one guarantee hold together, however many are asked for and however they
    are chosen. The arguments are those of `certify`; `predictor` says which kind of question the
    default bound should be tightest for.

    >>> guarantee = Guarantee([[0, 0], [0, 1], [1, 0], [0, 0]] * 50)
    >>> guarantee.certify([0.5, 0.5]).upper < guarantee.certify("1").upper
    True
    """

    def __init__(
        self,
        losses: Any = None,
        delta: float = 0.05,
        *,
        scores: Any = None,
        loss_range: tuple[float, float] | None = None,
        missing: Missing = "refuse",
        predictor: PredictorChoice = "mixture",
        bound: str | None = None,
        lam: float | None = None,
        prior: Weights | None = None,
        learn_prior: float | None = None,
        seed: int = 0,
        tried: int | None = None,
        two_sided: bool = False,
        attempts: int = 1,
    ) -> None:
        self._budget = Budget(delta, attempts)
        named_bound = checked_bound(bound, lam)
        if predictor not in ("best", "mixture"):
            raise InputError(f"The predictor is {predictor!r}. Choose 'best' or 'mixture'.")
        _check_prior_choice(prior, learn_prior, tried)
        seed = checked_seed(seed)

        table = table_of(losses, scores, loss_range, missing)
        count = len(table.names)
        chosen = Prior.uniform(count, tried) if prior is None else Prior.given(prior, table.names)
        summary = table.rows.total(Summariser(table.names, share=learn_prior, seed=seed))
        if learn_prior is not None and summary.set_aside is not None:
            chosen = Prior.learnt(summary.set_aside, float(learn_prior), seed)

        zero_one = (
            summary.losses.is_zero_one and not table.averaged and named_bound != "tiered-betting"
        )
        for_one: BoundName = "exact" if zero_one else "tiered-betting"
        named_bound = named_bound or (for_one if predictor == "best" else "betting")
        self._event = Event(
            summary,
            chosen,
            self._budget.available,
            bound=named_bound,
            lam=lam,
            two_sided=two_sided,
            scale=table.scale,
            unit=table.unit,
            loss="0-1" if zero_one else "bounded",
        )
        self._predictor = predictor
        self._names, self._reading, self._data_hash = table.names, table.options, summary.data_hash
        self._seeds = {} if learn_prior is None else {"split": seed}
        self._leaders = self._event.leaders(_LEADERS_LISTED)

        self._assumptions = table_assumptions(summary, table.scale, table.unit, table.assumptions)
        self._assumptions += chosen.assumptions(table.unit)
        if zero_one:
            self._assumptions.append(declared(ZERO_ONE_PREMISE))
        if lam is not None and named_bound in GRID_BOUNDS:
            self._assumptions.append(fixed_in_advance(lam))

    def certify(self, posterior: Weights | str | None = None) -> Certificate:
        """Certify a candidate's name, weights over the candidates, or by default the best."""
        if posterior is not None:
            headline = Choice.given(posterior, self._names)
        elif self._predictor == "mixture":
            headline = self._event.best_mixture()
        else:
            headline = Choice.on(self._leaders[0])
        alone = headline.members[0] if len(headline.members) == 1 else None
        others = [Choice.on(leader) for leader in self._leaders if leader != alone]
        return issue(
            [self._event.argue([headline, *others])],
            self._budget,
            assumptions=self._assumptions,
            data_hash=self._data_hash,
            seeds=self._seeds,
            reading=self._reading,
        )


def certify(
    losses: Any = None,
    delta: float = 0.05,
    *,
    scores: Any = None,
    loss_range: tuple[float, float] | None = None,
    missing: Missing = "refuse",
    predictor: PredictorChoice | None = None,
    posterior: Weights | str | None = None,
    bound: str | None = None,
    lam: float | None = None,
    prior: Weights | None = None,
    learn_prior: float | None = None,
    seed: int = 0,
    tried: int | None = None,
    two_sided: bool = False,
    attempts: int = 1,
) -> Certificate:
    """Bound the true risk of the best candidate in a table, paying for having picked it.

    Args:
        losses: Examples × candidates, lower is better: an array, a data frame, a path, or a table
            from `read`.
        delta: The chance, over the sample, that any claim of the certificate is wrong.
        scores: Instead of `losses`, where higher is better. The certificate still speaks of loss:
            the top of the range minus the score.
        loss_range: The range that the values can take, (0, 1) by default.
        missing: "refuse" empty cells, or count them as the "worst" for the claim.
        predictor: The "best" single candidate, or the best "mixture" of them. The default is
            "best", or "mixture" if a posterior is given.
        posterior: Certify this instead: a name, a weight for each candidate, or weights by name.
            The weights may depend on the data, but whether you give any sets the default bound.
        bound: "exact" (the default for the best of 0-1 losses), "tiered-betting" (for the best of
            others), "betting" (for mixtures), "chernoff", "hoeffding", "catoni", "kl",
            "mcallester", "quadratic", "thiemann" or "coin-betting". Choose before seeing results.
        lam: λ for "hoeffding" or C for "catoni", declared fixed in advance; without it, a grid is
            paid for. For "thiemann" it may depend on the data.
        prior: Weights over the candidates, fixed before the data. Uniform by default.
        learn_prior: Learn the prior on about this share of the rows, and certify on the rest.
        seed: Seeds that split. Fix it in advance: trying seeds voids the certificate.
        tried: How many candidates were tried in all, if some are not in the table.
        two_sided: Also give lower bounds.
        attempts: Declare this many certificates on these rows beforehand; each gets δ / attempts.

    >>> certificate = certify([1] * 40 + [0] * 160, tried=100)
    >>> round(certificate.upper, 6)
    0.306009
    """
    guarantee = Guarantee(
        losses,
        delta,
        scores=scores,
        loss_range=loss_range,
        missing=missing,
        predictor=predictor or ("best" if posterior is None else "mixture"),
        bound=bound,
        lam=lam,
        prior=prior,
        learn_prior=learn_prior,
        seed=seed,
        tried=tried,
        two_sided=two_sided,
        attempts=attempts,
    )
    return guarantee.certify(posterior)


def _check_prior_choice(
    prior: Weights | None, learn_prior: float | None, tried: int | None
) -> None:
    if tried is not None and (prior is not None or learn_prior is not None):
        raise InputError(
            "--tried cannot be combined with --prior or --learn-prior: the shortlist in the table "
            "has already seen every row. Use --tried alone, or put every candidate in the table."
        )
    if prior is not None and learn_prior is not None:
        raise InputError("Give a prior or learn one, not both: drop --prior or --learn-prior.")
    if learn_prior is not None and not (isinstance(learn_prior, Real) and 0 < learn_prior < 1):
        raise InputError(
            f"The share of rows for learning the prior is {learn_prior!r}. "
            "Give a number between 0 and 1, such as 0.2."
        )
