"""SQL, one question to a file."""
