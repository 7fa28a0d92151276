"""The fairness methods. To write your own, subclass `StrengthMethod`, or `Method` for full control."""

from fairshot.methods.base import Diagnostics, FittedMethod, Method, Unchanged
from fairshot.methods.exposure import Exposure
from fairshot.methods.learned.gen import Gen
from fairshot.methods.learned.noise import Noise
from fairshot.methods.learned.scale import Scale
from fairshot.methods.opportunity import Opportunity
from fairshot.methods.strength import StrengthMethod
from fairshot.pricing.budget import Budget
from fairshot.pricing.task import Pool, Task, Traffic, Validation

METHODS: dict[str, type[Method]] = {
    method.label: method for method in (Opportunity, Exposure, Gen, Scale, Noise, Unchanged)
}

__all__ = [
    "Budget",
    "Diagnostics",
    "Exposure",
    "FittedMethod",
    "Gen",
    "Method",
    "Noise",
    "Opportunity",
    "Pool",
    "Scale",
    "StrengthMethod",
    "Task",
    "Traffic",
    "Unchanged",
    "Validation",
]
