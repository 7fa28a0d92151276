"""Fitting, the policy and its saved format."""
