"""Questions that the window asks, one file each."""
