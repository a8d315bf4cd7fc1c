"""A weighted vote with a Gaussian posterior over its weights."""

from riskcert.sklearn.vote.classifier import PACBayesVoteClassifier

__all__ = ["PACBayesVoteClassifier"]
