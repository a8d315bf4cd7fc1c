"""Carrying a certificate to a refitted, quantised or exported model."""

import os
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from riskcert.bounds.rounding import float_down, float_up
from riskcert.certificate.document import Certificate
from riskcert.certificate.families import Family
from riskcert.certificate.loading import load
from riskcert.certificate.premises import Premise, premise
from riskcert.certificate.proofs.selection import SelectionProof
from riskcert.certificate.proofs.transfer import Carried, TransferProof
from riskcert.certificate.quantities import Disagreement, Mean, is_error_rate
from riskcert.certificate.records import ROOM
from riskcert.errors import InputError
from riskcert.evidence.predictions import Cases, Column, Outputs
from riskcert.evidence.rows.groups import checked_groups, group_keys
from riskcert.evidence.rows.keys import predictions_hash
from riskcert.rules.assembly import issue, with_notes
from riskcert.rules.budget import Budget
from riskcert.rules.claims import Argument, Figures
from riskcert.rules.metrics import MetricEvent
from riskcert.rules.selection.priors import Prior


def transfer(
    certificate: Certificate | str | os.PathLike[str],
    certified: ArrayLike,
    new: ArrayLike,
    *,
    delta: float,
    name: str = "the new model",
    groups: ArrayLike | None = None,
    tried: int = 1,
) -> Certificate:
    """Carry a bound on one model's error rate to another, through how often the two disagree.

    The new model errs only where the certified one errs or the two differ (as in Bazinet et al.,
    arXiv 2602.23128). Their disagreement needs no labels, and only their predictions are used, so
    the models may be of any kind.

    Args:
        certificate: A certificate, or its file, whose first claim is the error rate or accuracy of
            a fixed model or a vote.
        certified: That model's predicted classes on new inputs from the same source. Neither model
            may have been fitted, chosen or calibrated on those inputs.
        new: The new model's predicted classes on the same inputs, in the same order.
        delta: The chance that the result is wrong. It includes the certificate's own δ, and the
            rest pays for the disagreement.
        name: What to call the new model.
        groups: Each input's group, if the certificate counts groups.
        tried: How many new models you compare on these inputs, declared before the first.

    Returns:
        A certificate for the new model, with both bounds on one ledger.

    Examples:
        >>> import riskcert
        >>> first = riskcert.certify([1] * 50 + [0] * 950, delta=0.04)
        >>> old, new = [0, 1] * 2500, [1] * 10 + [0, 1] * 2495
        >>> round(first.upper, 4), round(riskcert.transfer(first, old, new, delta=0.05).upper, 4)
        (0.0637, 0.0663)
    """
    source = certificate if isinstance(certificate, Certificate) else load(certificate)
    budget, claim = Budget(delta), source.claims[0]
    proof = source.proofs[claim.proof]
    if proof.about().mean.weighing:
        raise InputError(
            "A pooled or weighted claim cannot be carried, since disagreement is counted without "
            "weights. Certify the new model itself."
        )
    if not (
        isinstance(proof, Carried)
        and is_error_rate(proof.about())
        and claim.predictor.kind != "randomised"
        # One prediction for each input says nothing of the worst of several runs.
        and Premise("repeats-worst") not in source.premises
    ):
        raise InputError(
            "Only a certificate whose first claim is the overall error rate or accuracy of one "
            "fixed model or vote can be carried, and only once. Give such a certificate."
        )
    if not budget.delta > source.delta * (1 + 1e-6):
        raise InputError(
            f"The certificate has spent δ = {source.delta:g}, which leaves nothing of delta="
            f"{delta!r} for the disagreement. Give a larger delta, or issue it with a smaller one."
        )
    if (groups is None) != (claim.unit == "example"):
        remedy = "Give each input's group as groups" if groups is None else "Leave out groups"
        raise InputError(f"The certificate counts {claim.unit}s. {remedy}.")
    old, changed = _checked_predictions(certified, new)
    keys = np.zeros(len(old), np.uint64)
    if groups is not None:
        keys = group_keys(checked_groups(groups, len(old)))
    apart = MetricEvent(
        Disagreement(Mean("0-1" if groups is None else "disagreement", unit=claim.unit)),
        [str(name)],
        Cases(old, keys, grouped=groups is not None),
        [Outputs(changed)],
        float_down(Fraction(budget.delta) - Fraction(source.delta)),
        prior=Prior.uniform(1, tried),
    ).argue(0, Family("carried", {"model": str(name)}))
    origin = premise("carried-from", model=claim.predictor.description, inputs=len(old))
    # The new ledger holds one attempt, so the source's own limit needs other words.
    inherited = [e for e in source.premises if e.code not in ("attempts-kept", "limit-first")]
    inherited += [premise("carried-attempts", attempts=source.attempts)] * (source.attempts > 1)
    carried = issue(
        [_summed(source, proof, apart)],
        budget,
        premises=[*inherited, origin],
        warnings=source.warnings,
        data_hash=source.data_hash,
        model_hash=predictions_hash(changed),
        seeds=source.seeds,
    )
    return with_notes(carried, source.notes)


def _summed(source: Certificate, proof: Carried, apart: Argument) -> Argument:
    assert isinstance(apart.proof, SelectionProof)
    claim, (gap,) = source.claims[0], apart.figures
    own = (entry for entry in source.ledger if entry.proof == claim.proof)
    shares = {f"0:{entry.key}": entry.delta for entry in own if proof.purpose(entry.key)}
    # Its first claim may have been picked from among its others, so all of its δ stays spent.
    rest = float_down(Fraction(source.delta) - sum(map(Fraction, shares.values())))
    shares |= {"carried": rest} if rest > 1e-11 * source.delta else {}
    shares |= {f"1:{key}": share for key, share in apart.shares.items()}
    # No limit applies to the new model, so it starts from the bound that the proof gives.
    start = Fraction(claim.upper) - sum(Fraction(e.value) for e in claim.parts if e.name == ROOM)
    steps = (start + Fraction(added) for added in (0, gap.risk, gap.upper))
    figures = Figures(claim.empirical_risk, tuple(min(float_up(step), 1.0) for step in steps))
    return Argument.of(TransferProof(source=proof, disagreement=apart.proof), shares, [figures])


def _checked_predictions(certified: Any, new: Any) -> tuple[Column, Column]:
    old, changed = (np.asarray(each) for each in (certified, new))
    old, changed = (a[:, 0] if a.shape[1:] == (1,) else a for a in (old, changed))
    if old.ndim != 1 or old.shape != changed.shape or not len(old):
        raise InputError(
            f"The predictions have the shapes {old.shape} and {changed.shape}. Give one predicted "
            "class for each input from each model, such as the argmax of its scores."
        )
    for each in (old, changed):
        missing = each.dtype == object and not all(isinstance(v, str | int) for v in each.tolist())
        if missing or (each.dtype.kind == "f" and not np.all(np.isfinite(each) & (each % 1 == 0))):
            raise InputError("The predictions hold fractions or gaps. Give classes, not scores.")
    if not set(old.tolist()) & set(changed.tolist()):
        raise InputError(
            f"The models have no predicted class in common: one gives {old.tolist()[0]!r} and the "
            f"other {changed.tolist()[0]!r}. Give both in the same labels."
        )
    return old, changed
