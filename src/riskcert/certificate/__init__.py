"""The frozen result, its δ ledger and its file format."""
