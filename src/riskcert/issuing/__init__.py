"""From evidence to a certificate: the δ budget, claims and their assembly. Front ends share it."""
