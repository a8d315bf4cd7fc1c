"""scikit-learn estimators whose `fit` also issues a certificate, kept in `certificate_`."""

from riskcert.errors import missing_extra

try:
    import sklearn  # noqa: F401
except ImportError as error:
    raise missing_extra("sklearn") from error

from riskcert.sklearn.forest import certify_forest, hard_vote
from riskcert.sklearn.linear.classifier import PACBayesLinearClassifier
from riskcert.sklearn.vote.classifier import PACBayesVoteClassifier
from riskcert.sklearn.wrappers.estimators import CertifiedClassifier, CertifiedRegressor
from riskcert.sklearn.wrappers.threshold import CertifiedThresholdClassifier

__all__ = [
    "CertifiedClassifier",
    "CertifiedRegressor",
    "CertifiedThresholdClassifier",
    "PACBayesLinearClassifier",
    "PACBayesVoteClassifier",
    "certify_forest",
    "hard_vote",
]
