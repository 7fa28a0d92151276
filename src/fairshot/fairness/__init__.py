"""A file for each method, the calibrator and the price solver."""

from fairshot.fairness.base import Method, Unchanged
from fairshot.fairness.exposure import Exposure
from fairshot.fairness.gen import Gen
from fairshot.fairness.noise import Noise
from fairshot.fairness.opportunity import Opportunity
from fairshot.fairness.scale import ScaleMethod

METHODS: dict[str, type[Method]] = {
    "opportunity": Opportunity,
    "exposure": Exposure,
    "gen": Gen,
    "scale": ScaleMethod,
    "noise": Noise,
    "none": Unchanged,
}
