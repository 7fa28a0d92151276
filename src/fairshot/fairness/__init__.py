"""A file for each method, the calibrator and the price solver."""

from fairshot.fairness.base import Method, Unchanged
from fairshot.fairness.opportunity import Opportunity

METHODS: dict[str, type[Method]] = {"opportunity": Opportunity, "none": Unchanged}
