"""Run these from the repository root, as `python -m benchmarks.NAME`."""
