"""The plot widgets: the overview, the trend lanes and the ECG strip."""
