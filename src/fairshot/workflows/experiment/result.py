"""What an experiment found."""

from dataclasses import dataclass
from typing import Literal

from fairshot.workflows.experiment.checks import SplitCheck
from fairshot.workflows.experiment.effects import Effect

CLICKS = "clicks_per_user"
NEW_CLICKS = "new_clicks_per_user"
NEW_EXPOSURE = "new_exposure_per_user"
REACHED = "new_items_reached"

type Conclusion = Literal["within_budget", "over_budget", "too_early", "bad_split"]


@dataclass(frozen=True)
class SizeNeeded:
    """The users that a verdict takes if this is the true change. None where the clicks so far cannot tell."""

    change: float
    users: int | None
    more_users: int | None


@dataclass(frozen=True)
class ExperimentOutcome:
    """All that `--json` prints."""

    figures: dict[str, Effect]
    users: dict[str, int]  # By arm.
    split: SplitCheck
    max_loss: float
    verdict: Conclusion
    needed: dict[str, SizeNeeded]
    notes: list[str]
