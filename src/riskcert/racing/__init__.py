"""Races: score candidates on shuffled examples, drop the losers, and certify who is left."""
