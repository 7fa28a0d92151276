"""A file for each format that tables are read from."""
