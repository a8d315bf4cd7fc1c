"""The public way to certify a table: `certify`, and `Guarantee` for repeated questions."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from riskcert.api.arguments import (
    LEADERS_LISTED,
    Missing,
    checked_required,
    issue_for_table,
    judge_of,
    table_mean,
    table_of,
)
from riskcert.api.scopes import Inquiry, certify_scope, refuse_beside
from riskcert.certificate.document import Certificate
from riskcert.certificate.gate import Limit
from riskcert.certificate.protocol import checked_scope
from riskcert.chance import checked_seed
from riskcert.errors import InputError
from riskcert.evidence.doubts import Doubt, refuse_if_due
from riskcert.evidence.queries import Query, ask
from riskcert.rules.assembly import with_gate, with_notes
from riskcert.rules.budget import Budget
from riskcert.rules.methods.table import bound_named, check_lambda
from riskcert.rules.selection.event import Event
from riskcert.rules.selection.priors import Choice, Prior, Weights, check_prior_choice

PredictorChoice = Literal["best", "mixture"]


class Guarantee:
    """Fixes the prior, the bound and δ for a table once, then certifies any posterior.

    All certificates from one guarantee hold together, however many are asked for and however they
    are chosen.

    Args:
        losses: The table. This and the other arguments are those of `certify`.
        predictor: Which kind of question the default bound should be tightest for.

    Examples:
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
        strict: bool = False,
    ) -> None:
        self._budget = Budget(delta, attempts)
        named = None if bound is None else bound_named(bound)
        check_lambda(named, lam)
        if predictor not in ("best", "mixture"):
            raise InputError(f"The predictor is {predictor!r}. Choose 'best' or 'mixture'.")
        if named is None and predictor == "mixture":
            named = bound_named("betting")
        check_prior_choice(prior, learn_prior, tried)
        seed = checked_seed(seed)

        self._table = table = table_of(losses, scores, loss_range, missing, strict)
        count = len(table.names)
        chosen = Prior.uniform(count, tried) if prior is None else Prior.given(prior, table.names)
        whole_counts = named is None or named.whole_counts
        query = Query(table_mean(table), learn_prior, seed, whole_counts, bool(two_sided))
        self._answers = ask(table, [query])
        (summary,) = self._answers.summaries
        if learn_prior is not None and (aside := summary.set_aside) is not None:
            chosen = Prior.learnt(aside, float(learn_prior), seed, aside.sharpness())

        # Naming this bound says that the loss is not 0-1 by nature.
        any_loss = named is not None and named.name == "tiered-betting"
        quantity = table_mean(table, zero_one=self._answers.zero_one and not any_loss)
        self._event = Event(
            summary,
            chosen,
            self._budget.available,
            quantity,
            bound=named,
            lam=lam,
            two_sided=two_sided,
        )
        self._predictor = predictor
        self._seeds = {} if learn_prior is None else {"split": seed}
        self._leaders = self._event.leaders(LEADERS_LISTED)

    def certify(
        self,
        posterior: Weights | str | None = None,
        *,
        max_risk: float | None = None,
        min_score: float | None = None,
        require: str | Sequence[str] = (),
        note: Mapping[str, object] | None = None,
    ) -> Certificate:
        """Certify one more predictor, at no further δ.

        Args:
            posterior: A candidate's name, or weights over the candidates. By default, the best.
            max_risk: A gate. This and the other arguments are those of `riskcert.certify`.

        Returns:
            A certificate whose first claim is about that predictor.

        Examples:
            >>> Guarantee({"a": [0, 0, 1] * 50, "b": [0, 1, 1] * 50}).certify("b").predictor.name
            'b'
        """
        names, limit = self._table.names, Limit(max_risk, min_score)
        required = checked_required(require, self._table)
        if posterior is not None:
            headline = Choice.given(posterior, names)
        elif self._predictor == "mixture":
            headline = self._event.best_mixture()
        else:
            headline = Choice.on(self._leaders[0])
        listed = self._event.leaders(len(names)) if required == "all" else self._leaders
        named = [] if required == "all" else [names.index(name) for name in required]
        alone = headline.members[0] if len(headline.members) == 1 else None
        others = [Choice.on(at) for at in dict.fromkeys([*listed, *named]) if at != alone]
        argument = self._event.argue([headline, *others])
        issued = issue_for_table([argument], self._budget, self._table, self._answers, self._seeds)
        return with_notes(with_gate(issued, limit, required), note)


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
    max_risk: float | None = None,
    min_score: float | None = None,
    require: str | Sequence[str] = (),
    strict: bool = False,
    note: Mapping[str, object] | None = None,
    by: str | None = None,
    macro: str | None = None,
    pass_at: int | None = None,
    judge: str | None = None,
    judge_weight: float | None = None,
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
        bound: "gaffke" (the default for the best candidate, called "exact" on 0-1 losses),
            "betting" (for mixtures), "tiered-betting", "chernoff", "hoeffding", "catoni", "kl",
            "mcallester", "quadratic", "thiemann" or "coin-betting". Choose before seeing results.
        lam: λ for "hoeffding" or C for "catoni", declared fixed in advance; without it, a grid is
            paid for. For "thiemann" it may depend on the data.
        prior: Weights over the candidates, fixed before the data. Uniform by default.
        learn_prior: Learn the prior on about this share of the rows, and certify on the rest.
        seed: Seeds that split, or the deal for `macro` or `judge`. Fix it in advance: trying seeds
            voids the certificate.
        tried: How many candidates were tried in all, if some are not in the table.
        two_sided: Also give lower bounds.
        attempts: Declare this many certificates on these rows beforehand; each gets δ / attempts.
        max_risk: A gate: `certificate.gate.passed` says whether the certified risk is at most this.
        min_score: Or whether the certified score is at least this.
        require: The gate reads these candidates, or "all", and not the best one.
        strict: Refuse a table that would give the certificate a warning.
        note: Your own words to record, such as {"commit": "9f2c"}.
        by: A column, or a log's field. Each of its values is a slice with a bound of its own. With
            a gate, the claim is about the worst slice instead, which is tighter.
        macro: Certify the mean over the tasks in this column, each weighing the same.
        pass_at: Certify pass@k, from at least k runs of each example.
        judge: The column of a judge that scored every example. The results are then trusted labels
            on a random few, and their mean is certified, however biased the judge is.
        judge_weight: How far to lean on it, up to 1. Fix it in advance. The default is 0.6, or
            less with under 300 labels.

    Returns:
        The certificate. After its first claim come those of the 100 best candidates, and of any
        that are required.

    Examples:
        >>> certificate = certify([1] * 40 + [0] * 160, tried=100)
        >>> round(certificate.upper, 6)
        0.306009
    """
    limit = Limit(max_risk, min_score)  # refuses a bad limit before the table is read
    if scope := checked_scope(by, macro, pass_at, judge_of(losses, judge), judge_weight):
        budget, named = Budget(delta, attempts), None if bound is None else bound_named(bound)
        mixture = None if predictor == "best" else predictor
        others = {"--posterior": posterior, "--learn-prior": learn_prior, "--lambda": lam}
        refuse_beside(scope, named, others | {"--predictor mixture": mixture})
        check_prior_choice(prior, None, tried)
        table = table_of(losses, scores, loss_range, missing, strict, scope)
        names, required = table.names, checked_required(require, table)
        chosen = Prior.uniform(len(names), tried) if prior is None else Prior.given(prior, names)
        inquiry = Inquiry(scope, table, table.options, bound=named, seed=checked_seed(seed))
        issued = certify_scope(inquiry, budget, chosen, limit, required, two_sided)
        refuse_if_due(map(Doubt, issued.warnings), strict=strict)
        return with_notes(issued, note)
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
        strict=strict,
    )
    return guarantee.certify(
        posterior, max_risk=max_risk, min_score=min_score, require=require, note=note
    )
