"""The window's two screens."""
