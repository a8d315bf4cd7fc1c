"""The replay of each bound that a selection or a calculation may name."""
