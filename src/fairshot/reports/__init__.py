"""The audit and the page."""
