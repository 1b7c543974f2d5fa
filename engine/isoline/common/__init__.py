"""Utilities that every layer may use. They know nothing of ECG."""
