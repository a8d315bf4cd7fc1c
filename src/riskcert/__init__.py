"""PAC-Bayes risk certificates for machine-learning models."""
