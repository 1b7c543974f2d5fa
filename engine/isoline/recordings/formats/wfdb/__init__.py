"""PhysioNet's WFDB records."""
