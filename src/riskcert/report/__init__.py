"""Showing a certificate to people."""
