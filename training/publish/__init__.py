"""From fitted vectors to what is served: the tables, the index and exports."""
