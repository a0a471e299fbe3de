"""The `socialjgcf` command: parses options and calls one function."""
