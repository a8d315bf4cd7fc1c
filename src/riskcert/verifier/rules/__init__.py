"""One module for each family of rules that a certificate can rest on."""
