"""Results as people have them, read into one loss table with a note of what was read."""
