"""Scores a model against labels. Nothing here needs the `train` extra."""
