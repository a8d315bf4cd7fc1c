"""Running a fitted estimator on its rows again, for `verify(certificate, data=, model=)`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from riskcert.bounds.linear_models import gibbs_risk_up
from riskcert.certificate.document import Certificate
from riskcert.certificate.premises import Premise, Values, premise
from riskcert.certificate.proofs.base import Direct
from riskcert.certificate.proofs.methods import WHOLE_COUNTS
from riskcert.certificate.proofs.posterior import PosteriorProof
from riskcert.certificate.proofs.selection import SelectionProof
from riskcert.certificate.proofs.thresholds import ThresholdProof
from riskcert.certificate.quantities import Auc, Mean, is_error_rate
from riskcert.chance import shuffled_positions
from riskcert.errors import InputError, VerificationError
from riskcert.evidence.predictions import Cases, Outputs, RowLosses, summarise_outputs
from riskcert.evidence.rerun import Finding, Rerun
from riskcert.evidence.rows.keys import RowKeys, predictions_hash
from riskcert.sklearn.checks import checked_labels, checked_targets, class_positions
from riskcert.sklearn.description import described
from riskcert.sklearn.forest.certifying import out_of_bag_evidence
from riskcert.sklearn.frozen.finding import thawed
from riskcert.sklearn.linear.classifier import PACBayesLinearClassifier
from riskcert.sklearn.models import Model
from riskcert.sklearn.sample import Seeds, SplitRows, examples_hash
from riskcert.sklearn.wrappers.estimators import Certified
from riskcert.sklearn.wrappers.threshold import CertifiedThresholdClassifier, cuts_of


def rerun(certificate: Certificate, data: Any, model: Any) -> Rerun:
    """The split is made again from the certificate's seed: nothing is taken on the model's word."""
    if not (isinstance(data, tuple) and len(data) in (2, 3)):
        raise InputError("Give the rows that fit was given, as data=(X, y) or (X, y, groups).")
    if not hasattr(model, "predict"):
        raise InputError(f"model is a {type(model).__name__}. Give the fitted estimator.")
    leaves = [leaf for proof in certificate.proofs for leaf in proof.leaves()]
    X, y, groups = (*data, None)[:3]
    try:
        if leaves[0].family.code == "forest":
            return _of_forest(model, X, checked_labels(y))
        return _of_split(certificate, leaves, model, X, y, groups)
    except NotFittedError as error:
        raise InputError(f"Give the fitted model: {error}") from error


def _of_forest(forest: Any, X: Any, y: Any) -> Rerun:
    try:
        rates, vote, vote_error = out_of_bag_evidence(forest, X, y, progress=False)
    except InputError as error:
        raise VerificationError(f"the model and the rows do not fit: {error}") from error
    fields: dict[str, float] = {"vote_error": vote_error}
    for event, (n, rate) in rates.items():
        fields |= {f"{event}.n": n, f"{event}.rate": rate}
    settings = premise("model-settings", model=described(forest))
    data_hash = examples_hash(RowKeys.of_table(X, y))
    return Rerun(data_hash, predictions_hash(vote), (settings,), (fields,))


def _of_split(
    certificate: Certificate, leaves: list[Direct], model: Any, X: Any, y: Any, groups: Any
) -> Rerun:
    recorded = {each.code: each.values for each in certificate.premises}
    unit = leaves[0].quantity.mean.unit
    if (groups is None) != (unit == "example"):
        wanted = "(X, y, groups)" if groups is None else "(X, y)"
        raise InputError(f"The certificate counts {unit}s. Give data={wanted}.")
    classes = not recorded.keys() & {"loss-range", "loss-clipped"}
    y = checked_labels(y) if classes else checked_targets(y)
    if isinstance(model, PACBayesLinearClassifier) and model.transformer is None:
        X = model._checked(X)  # as fit hashed it
    sample = SplitRows(X, y, Seeds(certificate.seeds.get("split")), classes, groups, unit)
    if examples_hash(sample.keys) != certificate.data_hash:
        raise VerificationError("the data's hash is not the one that the certificate records")
    confirmed = _split_again(sample, recorded, certificate.format_version)

    fitted = Model(thawed(model))
    if isinstance(model, Certified | CertifiedThresholdClassifier):
        check_is_fitted(model, "certificate_")
        fitted = model._model
    X, cases = sample.take(sample.certifying)[0], sample.cases(sample.certifying)
    ranked = [leaf.quantity.positive for leaf in leaves if isinstance(leaf.quantity, Auc)]
    outputs = fitted.outputs(X, cases.y, *ranked[:1])
    confirmed.append(premise("model-settings", model=described(fitted.estimator)))
    found = tuple(
        _recounted(leaf, model, X, cases, outputs, first=at == 0) for at, leaf in enumerate(leaves)
    )
    return Rerun(certificate.data_hash, predictions_hash(outputs.predicted), (*confirmed,), found)


def _split_again(sample: SplitRows, recorded: Mapping[str, Values], version: int) -> list[Premise]:
    counts = [values["rows"] for code, values in recorded.items() if code.startswith("set-aside")]
    count = counts[0] if counts and isinstance(counts[0], int) else 0
    if version == 1:  # it split by position, whatever the rows held
        sample.certifying = np.sort(shuffled_positions(len(sample.y), sample.seeds.split)[count:])
        return []
    sample.set_aside(min(int(np.searchsorted(sample.units.starts, count)), len(sample.units)))
    return sample.split_premises()


def _recounted(
    leaf: Direct, model: Any, X: Any, cases: Cases, outputs: Outputs, *, first: bool
) -> Finding:
    if isinstance(leaf, ThresholdProof):
        if not isinstance(model, CertifiedThresholdClassifier):
            raise InputError("Give the estimator that holds the threshold, not the one inside it.")
        if model.threshold_ != (leaf.chosen.threshold if leaf.chosen else np.inf) or (
            leaf.quantity.of_labels == (model._positive is None)
        ):
            raise VerificationError("the model has another threshold than the certificate states")
        return cuts_of(model._model, X, cases.y, outputs.predicted, model._positive)
    if isinstance(leaf, PosteriorProof) and not leaf.single_draw:
        if not (isinstance(model, PACBayesLinearClassifier) and len(cases.y)):
            return None
        labels = class_positions(model._known, cases.y)
        return {
            "n": len(labels),
            "risk": gibbs_risk_up(model._directions_of(X), labels, model._mean),
        }
    if not first and leaf.family.code != "estimator":  # a vote that lost, and was not kept
        return None
    if isinstance(leaf, SelectionProof):
        names = [candidate.name for candidate in leaf.candidates[:1]]
        losses, whole = _losses(leaf, model), leaf.bound in WHOLE_COUNTS
        return summarise_outputs(leaf.quantity, names, cases, [outputs], losses, whole_counts=whole)
    wrong = outputs.predicted != cases.y
    return {"n": len(wrong), "risk": float(wrong.mean()) if len(wrong) else 1.0}


def _losses(leaf: Direct, model: Any) -> RowLosses:
    if not isinstance(leaf.quantity, Mean) or is_error_rate(leaf.quantity):
        return np.not_equal
    if not isinstance(model, Certified):
        raise InputError(
            f"The {leaf.quantity.measure()} is defined by the estimator that issued the "
            "certificate. Give that estimator as model, not the one inside it."
        )
    question = model._own_loss()
    if question is None or question.quantity.mean.loss != leaf.quantity.loss:
        raise VerificationError("the model has another loss than the certificate states")
    if question.quantity.mean.scale != leaf.quantity.scale:
        raise VerificationError("the model's loss has another range than the certificate states")
    return question.losses
