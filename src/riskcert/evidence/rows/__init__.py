"""One policy on rows for every model: their identity, splits, copies, attempts and draws."""
