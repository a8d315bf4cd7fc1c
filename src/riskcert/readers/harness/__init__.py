"""The logs of evaluation harnesses, a module for each."""
