"""Taking in a day's changes."""
