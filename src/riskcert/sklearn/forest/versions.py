"""What forests do differently before scikit-learn 1.9."""

from typing import Any

from sklearn.utils import check_array

from riskcert.errors import InputError
from riskcert.sklearn.private import BEFORE_1_9


def has_fractional_bags(forest: Any) -> bool:
    """Sample weights went unrecorded, but multiplied the bags. Whole ones fail `grew_on`."""
    return any((tree.tree_.weighted_n_node_samples % 1).any() for tree in forest.estimators_)


def check_nan_is_safe(X: Any) -> None:
    """NaN out of the bag changed random splits, and other trees' leaves lost track of theirs."""
    if BEFORE_1_9:
        values = check_array(X, accept_sparse="csr", ensure_all_finite=False)
        if (values != values).sum():
            raise InputError(
                "Before scikit-learn 1.9, no out-of-bag bound holds for trees that were fitted on "
                "rows with NaN. Upgrade it and fit again, or use CertifiedClassifier."
            )
