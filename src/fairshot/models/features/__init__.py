"""Item features from the catalogue's columns."""
