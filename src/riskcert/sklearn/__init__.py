"""scikit-learn estimators whose `fit` also issues a certificate, kept in `certificate_`."""

import importlib.util

from riskcert.errors import missing_extra

if importlib.util.find_spec("sklearn") is None:
    raise missing_extra("sklearn")

from riskcert.sklearn.forest import certify_forest, hard_vote
from riskcert.sklearn.linear import PACBayesLinearClassifier
from riskcert.sklearn.vote import PACBayesVoteClassifier
from riskcert.sklearn.wrappers import CertifiedClassifier, CertifiedRegressor

__all__ = [
    "CertifiedClassifier",
    "CertifiedRegressor",
    "PACBayesLinearClassifier",
    "PACBayesVoteClassifier",
    "certify_forest",
    "hard_vote",
]
