"""What was written through the API, kept as changes on top of any model."""
