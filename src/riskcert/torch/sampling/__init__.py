"""Estimating a posterior's risk on the certifying rows."""
