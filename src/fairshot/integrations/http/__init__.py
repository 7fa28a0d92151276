"""The parts of the server that keep one caller from holding up the rest, and its metrics."""
