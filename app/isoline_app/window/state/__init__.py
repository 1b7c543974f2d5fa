"""What the window shows and remembers, and the background jobs that change it."""
