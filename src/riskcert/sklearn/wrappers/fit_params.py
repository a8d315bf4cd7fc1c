"""What `fit` passes on to the inner estimator: its parameters, cut to the training rows."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from sklearn import get_config
from sklearn.utils import _safe_indexing
from sklearn.utils.metadata_routing import process_routing

from riskcert.errors import InputError
from riskcert.sklearn.checks import Positions, as_input_error
from riskcert.sklearn.early_stopping import VALIDATION_PARAMETERS
from riskcert.sklearn.frozen.finding import is_frozen

# These take a file or bare weights too, which nothing else would show to be a fitted model.
_STARTS = ("init_model", "xgb_model", "coef_init", "intercept_init")


def inner_params(wrapper: Any, params: Mapping[str, Any], groups: Any) -> dict[str, Any]:
    """By scikit-learn's routing if that is on, and otherwise all of them, as a search does."""
    given = {name: value for name, value in params.items() if value is not None}
    for name in given:
        if name.rpartition("__")[2] in VALIDATION_PARAMETERS:
            raise InputError(
                f"fit does not take {name}, whose rows might be among those that certify. Leave "
                "it out, and set validation_size to take them from the training part."
            )
        if is_frozen(wrapper.estimator):
            raise InputError(f"fit was given {name}, but a FrozenEstimator is not fitted again.")
    if get_config()["enable_metadata_routing"]:
        given |= {} if groups is None else {"groups": groups}
        with as_input_error():
            return (
                dict(process_routing(wrapper, "fit", **given)["estimator"]["fit"]) if given else {}
            )
    if "sample_weight" in given:
        raise InputError(
            "sample_weight cannot weight the certificate, which counts each row as one independent "
            "draw. To weight the training rows alone, turn on scikit-learn's metadata routing and "
            "call set_fit_request(sample_weight=True) on the inner estimator."
        )
    return given


def starts_warm(params: Mapping[str, Any]) -> bool:
    """Whether training goes on from a fitted model, which brings all that it has seen."""
    return any(
        name.rpartition("__")[2] in _STARTS or hasattr(value, "predict")
        for name, value in params.items()
    )


def for_rows(params: Mapping[str, Any], rows: Positions, count: int) -> dict[str, Any]:
    """Those with an entry for each of the `count` rows are cut. Callbacks keep state, so copy."""

    def has_rows(value: Any) -> bool:
        shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
        return bool(shape[:1] == (count,))

    return {
        name: _safe_indexing(value, rows) if has_rows(value) else deepcopy(value)
        for name, value in params.items()
    }
