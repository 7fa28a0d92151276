"""Whole jobs: `run` and `demo`."""
