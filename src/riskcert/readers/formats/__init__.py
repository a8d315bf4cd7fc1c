"""How a table was saved: each format recognises a file and opens it as a Sheet."""
