"""Bounds that hold at every moment of a stream, so that the user may stop at any of them."""
