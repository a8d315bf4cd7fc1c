"""Reading a data set, and knowing which rows it holds."""
