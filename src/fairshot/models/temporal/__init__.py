"""`temporal`: what each user will like next, learned from what followed earlier dates."""

from fairshot.models.temporal.model import FittedTemporal, Temporal

__all__ = ["FittedTemporal", "Temporal"]
