"""Delimited text from patches, watches and spreadsheets."""
