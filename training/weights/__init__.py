"""Fits how much each signal counts."""
