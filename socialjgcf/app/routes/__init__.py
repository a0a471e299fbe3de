"""The endpoints, one module for each noun. See `app.dispatch` for their parameters."""
