"""Measures a model by the protocol in docs/evaluation.md."""
