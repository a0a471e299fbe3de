"""How good a model is: splits, metrics, baselines and the report."""
