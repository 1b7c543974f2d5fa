"""From reviewers' settled decisions to a candidate model, and a verdict on it."""
