"""The library calls on a table of results: `certify`, `compare` and `plan`."""
