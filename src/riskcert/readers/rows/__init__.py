"""From rows to independent units: joins, repeats and clusters."""
