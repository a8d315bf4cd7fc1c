"""Any classifier or regressor, certified on rows that it was not fitted on."""

from riskcert.sklearn.wrappers.estimators import CertifiedClassifier, CertifiedRegressor

__all__ = ["CertifiedClassifier", "CertifiedRegressor"]
