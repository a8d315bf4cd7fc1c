"""Running the user's model with fixed or random weights."""
