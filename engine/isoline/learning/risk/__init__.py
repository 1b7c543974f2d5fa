"""Training and evaluation of the risk head."""
