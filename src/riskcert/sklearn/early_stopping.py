"""Boosters that stop early, on validation rows that are taken from the training part."""

import inspect
import warnings
from collections.abc import Mapping
from typing import Any

from sklearn import get_config
from sklearn.pipeline import Pipeline

from riskcert.errors import InputError
from riskcert.sklearn.checks import checked_share

VALIDATION_PARAMETERS = ("eval_set", "eval_X", "eval_y", "X_val", "y_val")
_DEFAULT_SHARE = 0.15


def validation_share(estimator: Any, params: Mapping[str, Any], validation_size: object) -> float:
    """The share of the training part to hand over. By default, some if it asks to stop early."""
    last = _last_step(estimator)
    if validation_size is None:
        settings = last.get_params(deep=False)
        asks = any(name.startswith("early_stopping_round") and settings[name] for name in settings)
        watched = settings.get("callbacks") or any(key.endswith("callbacks") for key in params)
        return _DEFAULT_SHARE if (asks or watched) and _validation_params(last, (), ()) else 0.0
    if not _validation_params(last, (), ()):
        raise InputError(
            f"{type(last).__name__}.fit takes no validation rows. Leave out validation_size."
        )
    return checked_share("validation_size", validation_size)


def fit_with_validation(
    estimator: Any, X: Any, y: Any, validation: tuple[Any, Any], params: Mapping[str, Any]
) -> None:
    """A Pipeline would hand its last step the validation rows untransformed, so do its work."""
    if not isinstance(estimator, Pipeline):
        with warnings.catch_warnings():
            # LightGBM 4.7 prefers eval_y, but encodes the labels of eval_set alone.
            warnings.filterwarnings("ignore", ".*'eval_set' is deprecated")
            estimator.fit(X, y, **params, **_validation_params(estimator, *validation))
        return
    name, last = estimator.steps[-1]
    if get_config()["enable_metadata_routing"]:
        routing = estimator.get_metadata_routing().route_params(caller="fit", params=params)
        own = dict(routing[name]["fit"])
        wanted = estimator[:-1].get_metadata_routing().consumes("fit_transform", params)
        earlier = {key: params[key] for key in wanted}
    else:
        prefix = f"{name}__"
        own = {k.removeprefix(prefix): v for k, v in params.items() if k.startswith(prefix)}
        earlier = {k: v for k, v in params.items() if not k.startswith(prefix)}
    if len(estimator) > 1:
        steps = estimator[:-1]
        X = steps.fit_transform(X, y, **earlier)
        estimator.steps[:-1] = steps.steps
        validation = steps.transform(validation[0]), validation[1]
    fit_with_validation(last, X, y, validation, own)


def _last_step(estimator: Any) -> Any:
    return _last_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def _validation_params(estimator: Any, X: Any, y: Any) -> dict[str, Any]:
    accepted = inspect.signature(estimator.fit).parameters
    forms = [{"eval_set": [(X, y)]}, {"eval_X": X, "eval_y": y}, {"X_val": X, "y_val": y}]
    return next((form for form in forms if form.keys() <= accepted.keys()), {})
