"""Filtering, quality, beats, wave boundaries and ST measurement."""
