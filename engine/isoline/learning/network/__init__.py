"""The hierarchical network. Equation numbers are the paper's; docs/model.md maps them."""
