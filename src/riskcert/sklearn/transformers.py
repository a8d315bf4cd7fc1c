"""The `transformer` of a vote or linear classifier, which never learns from a certifying row."""

from copy import deepcopy
from typing import Any

from riskcert.certificate.premises import Premise
from riskcert.errors import InputError
from riskcert.sklearn import models
from riskcert.sklearn.checks import Positions, as_input_error
from riskcert.sklearn.frozen import detached, is_frozen
from riskcert.sklearn.sample import SplitRows


def needs_training(transformer: Any) -> bool:
    return transformer is not None and not is_frozen(transformer)


def fit_transformer(transformer: Any, sample: SplitRows, rows: Positions) -> tuple[Any, Any]:
    """A copy of the transformer, fitted on `rows` of the training part, and those rows mapped."""
    X, y = sample.take(rows)
    if transformer is None:
        return None, X
    if isinstance(transformer, type) or not all(
        hasattr(transformer, name) for name in ("fit", "transform", "get_params")
    ):
        raise InputError(
            f"transformer is {transformer!r}. Give an instance of a scikit-learn transformer, or a "
            "Pipeline of them."
        )
    models.check_usable(transformer)
    if is_frozen(transformer):
        X = None if X is None else transformed(transformer, X)
    else:
        transformer = models.seeded_clone(transformer, sample.seeds.training)
        with models.fitting(transformer, len(y)):
            if hasattr(transformer, "fit_transform"):  # a target encoder cross-fits here
                X = transformer.fit_transform(X, y)
            else:
                X = transformer.fit(X, y).transform(X)
    return detached(transformer), X


def transformed(transformer: Any, X: Any) -> Any:
    if transformer is None:
        return X
    with as_input_error():
        return transformer.transform(deepcopy(X))  # a step may change its input in place


def transformer_premises(transformer: Any) -> list[Premise]:
    if transformer is None:
        return []
    stated = [Premise("row-by-row")]
    if needs_training(transformer):
        stated.append(Premise("transformer-apart"))
    return stated
