"""The lists and details on either side of the charts."""
