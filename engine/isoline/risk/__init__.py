"""Risk after reperfusion."""
