"""Evidence in, claims out: a module for each rule, and their assembly on one ledger."""
