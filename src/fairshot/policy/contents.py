"""What a policy holds."""

from dataclasses import dataclass
from functools import cached_property

from fairshot.arrays import Ints, Keys, Sparse
from fairshot.data.ids import Vocabulary
from fairshot.policy.summary import Summary
from fairshot.ranking.scorer import Product
from fairshot.ranking.ties import id_keys


@dataclass(frozen=True, eq=False, repr=False)
class Contents:
    """The scorers' columns are `items`, the pool. Their last row is the average user, who is the fallback."""

    summary: Summary
    users: Vocabulary
    items: Vocabulary
    scorer_rows: Ints  # Each user's row in the scorers.
    seen: Sparse  # Users × items.
    scorer: Product
    base_scorer: Product

    @cached_property
    def item_keys(self) -> Keys:
        """The items' part in the order of equal scores."""
        return id_keys(self.items.ids, "item", self.summary.seed)
