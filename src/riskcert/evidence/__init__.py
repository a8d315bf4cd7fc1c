"""Rows of losses as integers, and their mergeable summary."""
