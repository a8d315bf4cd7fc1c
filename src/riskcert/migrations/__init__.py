"""Files that earlier releases saved, as today's records. Nothing else knows of those formats."""
