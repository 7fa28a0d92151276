"""Exposure, and the targets that it is held to (Silva et al., "TWIX")."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field, PositiveFloat

from fairshot.arrays import Floats, Ints
from fairshot.metrics.hits import discount
from fairshot.settings import Settings


class Targets(Settings):
    """How exposure should be shared out.

    Args:
        target: In proportion to quality lifted to a threshold (`twix`), to `quality`, to popularity (`historical`),
            or to nothing (`balanced`).
        percentile: Of the positive qualities, which gives the threshold.
        threshold: The threshold itself.
        quality: A catalogue column, in the place of the sum of the interactions' values.
    """

    target: Literal["twix", "quality", "balanced", "historical"] = "twix"
    percentile: Annotated[float, Field(ge=0, le=100)] = 10
    threshold: PositiveFloat | None = None
    quality: str | None = None

    def weights(self, quality: Floats, popularity: Floats | Ints) -> Floats:
        """What each target is proportional to. Where nothing has any quality or popularity, all weigh the same."""
        basis = popularity.astype(np.float64) if self.target == "historical" else quality
        if self.target == "balanced" or not basis.any():
            return np.ones(len(basis))
        if self.target != "twix":
            return basis
        # With the zeros in, many new items would make the percentile 0.
        return np.maximum(basis, self.threshold or np.percentile(basis[basis > 0], self.percentile))

    def shares(self, quality: Floats, popularity: Floats | Ints) -> Floats:
        """Targets that sum to 1, so that they can be met, as in the paper's Table 2."""
        weights = self.weights(quality, popularity)
        shares: Floats = weights / weights.sum()
        return shares

    def defined_shares(self, quality: Floats, popularity: Floats | Ints) -> Floats:
        """Targets as Definition 3.1 has them, max(γ, q) / Q with Q summed before the lift. They sum to over 1."""
        weights = self.weights(quality, popularity)
        shares: Floats = weights / (quality.sum() if self.target == "twix" and quality.any() else weights.sum())
        return shares


def exposure_of(columns: Ints, items: int) -> Floats:
    """Each item's Σ d(rank) over lists, a row a user, in which -1 is an empty slot."""
    discounts = np.broadcast_to(discount(np.arange(1, columns.shape[1] + 1)), columns.shape)
    return np.bincount(columns.ravel() + 1, discounts.ravel(), items + 1)[1:].astype(np.float64)


def lorenz(exposure: Floats) -> Floats:
    """The share of all exposure that the least exposed 0, 1, 2, ... items have."""
    curve: Floats = np.r_[0, np.cumsum(np.sort(exposure))] / (exposure.sum() or 1)
    return curve


def gini(ascending: Floats) -> Floats:
    """Twice the area between the Lorenz curve and equality, for exposures sorted along the last axis."""
    count = ascending.shape[-1]
    area: Floats = ascending @ (2.0 * np.arange(count) + 1 - count) / np.maximum(count * ascending.sum(axis=-1), 1e-300)
    return area


def family(ascending: Floats, targets: Floats) -> dict[str, Floats]:
    """eRMSE, the root mean squared distance from the targets; Gini; and the share of items that are in any list."""
    ermse = np.sqrt(np.mean(np.square(ascending - targets), axis=-1))
    return {"ermse": ermse, "gini": gini(ascending), "coverage": np.mean(ascending > 0, axis=-1)}


def exposure_figures(exposure: Floats, shares: Floats) -> dict[str, float]:
    """The family's figures for one set of items."""
    order = np.argsort(exposure)
    return {name: float(value) for name, value in family(exposure[order], (shares * exposure.sum())[order]).items()}
