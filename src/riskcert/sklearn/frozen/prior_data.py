"""Holding the rows given to `fit` against those that the frozen models have seen."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from riskcert.errors import InputError
from riskcert.evidence.rows.keys import RowKeys, table_keys
from riskcert.evidence.rows.overlap import note_equal_rows, require_unseen
from riskcert.evidence.rows.splitting import checked_groups, group_keys
from riskcert.sklearn.frozen.finding import holds_frozen
from riskcert.sklearn.sample import SplitRows

_FORMS = 'as (X, y) or (X, y, groups), or "none" if they saw no row of this source'


def check_prior_data(
    prior_data: Any, held: Any, sample: SplitRows, *, warm_start: bool = False
) -> None:
    """`held` is the models that may hold frozen ones. A `warm_start` counts as one."""
    findings = sample.findings
    if warm_start or holds_frozen(held):
        findings.record("frozen-unseen")
        if prior_data is None:
            findings.doubt(
                f"Nothing shows that the {'starting' if warm_start else 'frozen'} models never saw "
                "these rows, and if they did the certificate is too low. Give fit the rows that "
                f"they saw as prior_data, {_FORMS}."
            )
    if prior_data is None or (isinstance(prior_data, str) and prior_data == "none"):
        return
    seen, rows = _keys(prior_data, sample)
    require_unseen(rows, seen, "pass the model unfrozen, to be fitted on a part of them")
    note_equal_rows(rows.take(sample.certifying), seen, findings)
    if len(rows.identities) and not len(seen.identities):
        findings.doubt(
            f"prior_data has no groups, so a {sample.unit} that it shares with these rows would "
            "not be found. Give it as (X, y, groups)."
        )
    findings.record("prior-data-whole", rows=len(seen))
    findings.record("prior-data-apart")


def _keys(prior_data: Any, sample: SplitRows) -> tuple[RowKeys, RowKeys]:
    if not (isinstance(prior_data, tuple) and len(prior_data) in (2, 3)):
        raise InputError(
            f"prior_data is a {type(prior_data).__name__}. Give the rows that the frozen models "
            f"were trained or tuned on, {_FORMS}."
        )
    X, y, *groups = prior_data
    names = list(getattr(sample.X, "columns", ()))
    if names and set(names) <= set(getattr(X, "columns", ())):
        X = X[names]
    theirs, ours = _comparable(X), _comparable(sample.X)
    if _form(theirs) != _form(ours):
        raise InputError(
            f"A row of prior_data holds {_form(theirs)}, but a row of X holds {_form(ours)}, so "
            "shared rows could not be found. Give prior_data in the same form as X."
        )
    seen, rows = (RowKeys(keys, keys) for keys in map(table_keys, (theirs, ours)))
    if y is not None:
        if np.size(y) != len(seen):
            raise InputError(f"prior_data has {len(seen)} rows, but {np.size(y)} labels.")
        seen, rows = seen.labelled(np.ravel(y)), rows.labelled(sample.y)
    if groups:
        seen = replace(seen, identities=group_keys(checked_groups(groups[0], len(seen))))
    return seen, replace(rows, identities=sample.keys.identities)


def _comparable(X: Any) -> Any:
    """Numbers in single precision, which is all that many models keep."""
    values = X if sparse.issparse(X) else np.asarray(X, object if isinstance(X, list) else None)
    try:
        with np.errstate(over="ignore"):
            return values.astype(np.float32)
    except (TypeError, ValueError):
        return values


def _form(values: Any) -> str:
    kind = "numbers" if values.dtype == np.float32 else "cells with text"
    return f"{int(np.prod(values.shape[1:]))} {kind}"
