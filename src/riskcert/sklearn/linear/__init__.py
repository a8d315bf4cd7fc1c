"""A linear classifier with a Gaussian posterior."""
