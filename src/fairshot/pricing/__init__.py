"""Calibration, candidates, the dual solver and the budget search."""
