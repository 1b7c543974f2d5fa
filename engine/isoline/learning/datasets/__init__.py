"""The public data sets, their splits and their labels."""
