"""Replays a certificate in ball arithmetic. It imports nothing from `riskcert.bounds`."""
