"""Attributions and descriptions of the model's output at one time."""
