"""The theorem for any prior and posterior, with NumPy and SciPy alone."""
