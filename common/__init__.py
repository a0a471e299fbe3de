"""What every package shares: errors, limits and array types."""
