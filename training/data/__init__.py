"""From the user's tables and the live state to a dataset."""
