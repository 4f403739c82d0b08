"""Writing a clip: to a file, to standard output, or in chunks that are joined."""
