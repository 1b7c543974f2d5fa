"""Labels in and out of the store: CSV, WFDB and EDF+."""
