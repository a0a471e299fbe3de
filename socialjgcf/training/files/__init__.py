"""Users' files, read into a dataset."""
