"""The comparison with baselines, and its report."""
