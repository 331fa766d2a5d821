"""State in Redis and in files, and its formats."""
