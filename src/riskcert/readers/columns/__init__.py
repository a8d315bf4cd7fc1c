"""What each column of a sheet is for, and the doubts about that."""
