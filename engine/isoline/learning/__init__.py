"""The network, its training and its evaluation. Needs the `train` extra."""
