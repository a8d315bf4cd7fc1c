"""Finite sets of candidates: one event, then any number of posteriors."""
