"""A model on disk: ids, arrays, manifest and versions."""
