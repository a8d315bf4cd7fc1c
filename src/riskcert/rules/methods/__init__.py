"""The bounds that a selection may use."""
