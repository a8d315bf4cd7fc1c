"""One policy on rows for every model: their identity, groups, duplicates and splits."""
