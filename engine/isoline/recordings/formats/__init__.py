"""One reader per file format. Each returns the channels in a file."""
