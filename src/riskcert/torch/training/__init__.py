"""Training a posterior on its own bound."""
