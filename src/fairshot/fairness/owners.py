"""Floors, targets and prices belong to owners: items, or their providers."""

from fairshot.arrays import Floats, Sparse


class Owned:
    """`owners` is owners × pool, with each owner's share of each item."""

    owners: Sparse

    def item_prices(self, prices: Floats) -> Floats:
        """Each item's price, from its owners'."""
        item_prices: Floats = prices @ self.owners
        return item_prices

    def owner_means(self, values: Floats) -> Floats:
        """The mean of a value over each owner's items."""
        means: Floats = self.owners @ values / self.owners.sum(axis=1)
        return means
