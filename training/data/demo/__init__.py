"""Sample data: a generated community, and the public Last.fm set."""
