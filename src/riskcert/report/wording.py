"""A certificate in plain words. Printed figures round away from the claim, like stored ones."""

from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

from riskcert.certificate.document import Certificate
from riskcert.certificate.records import Claim
from riskcert.report.text import printable

_EXACT = Context(prec=2000)  # enough for sums of any floats
_UNNAMED_LOSSES = ("bounded", "unbounded")


def confidence(delta: float) -> str:
    if delta < 1e-6:
        return f"1 − {delta!r}"
    percent = 100 - 100 * Decimal(repr(delta))
    return f"{percent.quantize(Decimal('1e-6'), ROUND_FLOOR).normalize():f}%"


def speaks_of_scores(claim: Claim) -> bool:
    return claim.scale is not None and claim.scale.scores


def measure(claim: Claim) -> str:
    """What the user calls the quantity: accuracy, mean score, error rate or mean loss."""
    zero_one = claim.loss == "0-1" and claim.scale and (claim.scale.low, claim.scale.high) == (0, 1)
    if speaks_of_scores(claim):
        return "accuracy" if zero_one else "mean score"
    if zero_one:
        return "error rate"
    return "mean loss" if claim.loss in (*_UNNAMED_LOSSES, "0-1") else f"mean {claim.loss}"


def in_user_terms(claim: Claim, loss: float) -> Decimal:
    """A figure of the claim, exactly, as a score if the input was scores."""
    if claim.scale is None or not claim.scale.scores:
        return Decimal(loss)
    top = 0 if claim.quantity == "difference" else Decimal(claim.scale.high)
    return _EXACT.subtract(top, Decimal(loss))


def rounded(value: Decimal | float, *, upward: bool, like: float) -> str:
    """`value` to four decimals, or to more where `like` needs them to show three digits."""
    places = min(max(4, 2 - Decimal(like).adjusted()), 16) if like else 4
    shown = Decimal(value).quantize(
        Decimal(1).scaleb(-places), ROUND_CEILING if upward else ROUND_FLOOR, _EXACT
    )
    return f"{shown if shown else abs(shown):f}"


def _loss_figure(claim: Claim, loss: float, *, upward: bool) -> str:
    toward = upward != speaks_of_scores(claim)
    return rounded(in_user_terms(claim, loss), upward=toward, like=_size(claim))


def _size(claim: Claim) -> float:
    """The magnitude that sets the decimals of all of a claim's figures."""
    return max(abs(claim.upper), claim.upper - claim.empirical_risk)


def guaranteed(claim: Claim) -> str:
    """The worst that the risk or score can be."""
    return _loss_figure(claim, claim.upper, upward=True)


def at_best(claim: Claim) -> str | None:
    """The other end of a two-sided claim."""
    return None if claim.lower is None else _loss_figure(claim, claim.lower, upward=False)


def observed(claim: Claim) -> str:
    """The figure on the sample. The stored one is a hair high, which would show 0.07 as 0.0701."""
    hair = 4e-9 * (claim.scale.high - claim.scale.low) if claim.scale else 0
    if claim.quantity != "difference":  # a small risk keeps its digits
        hair = min(hair, abs(claim.empirical_risk) * 1e-4)
    loss = claim.empirical_risk - hair
    return _loss_figure(claim, loss - abs(loss) * 1e-15, upward=True)


def claim_clause(claim: Claim) -> str:
    """The claim as a clause, such as "the true error rate of the model is at most 0.1200"."""
    scores = speaks_of_scores(claim)
    quantity = f"the true {measure(claim)} of {claim.predictor.description}"
    if claim.quantity == "class risk":
        quantity += f" on class {claim.subject}"
    if claim.unit != "example":
        quantity += f", averaged over {claim.unit}s,"
    if claim.quantity == "difference":
        quantity += f" minus that of {claim.subject}"
    worst, best = guaranteed(claim), at_best(claim)
    if best is None:
        return f"{quantity} is {'at least' if scores else 'at most'} {worst}"
    low, high = (worst, best) if scores else (best, worst)
    return f"{quantity} is between {low} and {high}"


def guarantee_sentence(certificate: Certificate) -> str:
    claim = certificate.claims[0]
    sentence = f"With probability at least {confidence(certificate.delta)}, {claim_clause(claim)}."
    if claim.vacuous:
        sentence += f" This is vacuous: {claim.vacuous_reason}."
    elif claim.quantity == "difference":
        shown = "shows" if claim.upper < 0 else "does not show"
        sentence += f" This {shown} that it is better."
    return printable(sentence)


def part_figures(claim: Claim) -> list[tuple[str, str]]:
    """The rows of the sum that gives the bound. Scores lose what losses gain."""
    sign = "−" if speaks_of_scores(claim) else "+"
    difference = "difference in " if claim.quantity == "difference" else ""
    rows = [(f"{difference}{measure(claim)} on the sample", observed(claim))]
    rows += (
        (f"{sign} {part.name}", rounded(part.value, upward=True, like=_size(claim)))
        for part in claim.parts[1:]
    )
    return [*rows, ("= certified", guaranteed(claim))]


def claim_label(claim: Claim) -> str:
    """A short name for a claim among others."""
    label = claim.predictor.name or claim.predictor.description
    if claim.quantity == "class risk":
        return f"{label}, class {claim.subject}"
    return f"{label} − {claim.subject}" if claim.quantity == "difference" else label


def method_line(certificate: Certificate) -> str:
    claim = certificate.claims[0]
    kl = "" if claim.kl is None else f", KL = {rounded(claim.kl, upward=True, like=0)}"
    units = claim.unit if claim.n == 1 else f"{claim.unit}s"
    return f"{claim.bound} bound, n = {claim.n} {units}{kl}, δ = {certificate.delta!r}"
