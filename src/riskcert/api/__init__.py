"""The public calls on a table of results. Each is thin, over the one pipeline."""
