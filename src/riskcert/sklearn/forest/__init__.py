"""A fitted forest, certified from its own out-of-bag rows."""

from riskcert.sklearn.forest.certifying import certify_forest, hard_vote

__all__ = ["certify_forest", "hard_vote"]
