"""The saved policy."""
