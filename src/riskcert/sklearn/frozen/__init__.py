"""Models that were fitted elsewhere, and the signs that they saw the certifying rows."""
