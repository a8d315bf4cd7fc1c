"""Measures how often a method's bound is wrong, on problems whose true risk is known.

An audit can refute a method and cannot prove one. It calls the code that issues certificates.
"""

from riskcert.audit.findings import Finding, measure, methods

__all__ = ["Finding", "measure", "methods"]
