"""A weighted vote with a Gaussian posterior over its weights."""
