"""Offline work: reading files, fitting, evaluating and reporting."""
