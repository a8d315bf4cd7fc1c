"""What ranks, thresholds and judges add to a report, or say in place of its usual words."""
