"""The rule for a finite set of candidates: its event, priors, mixtures and the hold-out."""
