"""A linear classifier with a Gaussian posterior."""

from riskcert.sklearn.linear.classifier import PACBayesLinearClassifier

__all__ = ["PACBayesLinearClassifier"]
