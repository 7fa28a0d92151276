"""The scorer protocol and the one top-k engine."""
