"""The training stages that produce a model bundle."""
