"""From what is known of a user to a list. Every caller ranks through this package."""
