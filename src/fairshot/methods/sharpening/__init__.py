"""The first step of `opportunity`: winning accuracy for fairness to spend."""
