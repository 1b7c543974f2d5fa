"""The entry points that only Python users call: arrays and paths go in, and DataFrames come out."""
