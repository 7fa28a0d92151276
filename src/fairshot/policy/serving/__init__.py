"""Lists, explanations and vectors from a policy."""
