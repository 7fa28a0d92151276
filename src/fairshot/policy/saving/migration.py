"""Opening a policy of format version 1, whose fitted state was dictionaries of arrays."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from fairshot.arrays import Arrays, Floats, Ints, Sparse
from fairshot.methods import METHODS, FittedMethod
from fairshot.methods.priced import FittedPrices, PricedMethod
from fairshot.methods.sharpening.blend import Recipe, Sharpening
from fairshot.metrics.validation import GROUPS
from fairshot.models import ALS, MF, MODELS, FittedModel
from fairshot.models.factors import FittedFactors
from fairshot.models.neural.base import FittedNetwork, Neural
from fairshot.models.supplied import Supplied, SuppliedScorer
from fairshot.policy.summary import Summary
from fairshot.pricing.budget import CostModel
from fairshot.pricing.calibration import Calibrator
from fairshot.pricing.prices import PIVOT, Prices
from fairshot.ranking.scorer import Product, Terms


def from_version_1(summary: Summary, arrays: Arrays) -> dict[str, Any]:
    """The fields of a `Packed`. Prices are still by item, in the pool or not."""
    model = _model(summary, arrays)
    return {name: arrays[name] for name in ("liked", "scored_rows", "owed")} | {
        "seen": _sparse(arrays, "met"),
        "features": _sparse(arrays, "features"),
        "model": model,
        "newcomer": model.newcomer(arrays["scored_rows"]),
        "method": _method(summary, arrays),
    }


def with_pool_prices(method: FittedMethod, prices: Floats, pool_rows: Ints) -> FittedMethod:
    """Version 1 kept a price for every item."""
    return replace(method, prices=prices[pool_rows]) if isinstance(method, FittedPrices) else method


def _model(summary: Summary, arrays: Arrays) -> FittedModel:
    scorer = _scorer(arrays, "model")
    if summary.model not in MODELS:
        return SuppliedScorer(Supplied(), scorer)
    settings = MODELS[summary.model].parse(summary.settings)
    if isinstance(settings, Neural):
        weights = {
            name.removeprefix("weights."): array for name, array in arrays.items() if name.startswith("weights.")
        }
        return FittedNetwork(settings, scorer, weights)
    return (FittedFactors if isinstance(settings, ALS | MF) else FittedModel)(settings, scorer)


def _method(summary: Summary, arrays: Arrays) -> FittedMethod:
    settings = METHODS[summary.method].parse(summary.settings)
    scorer = _scorer(arrays, "scorer")
    if not isinstance(settings, PricedMethod) or "memory.budget" not in arrays:
        return FittedMethod(settings, scorer)
    # It measured the mean NDCG alone, so its figure at k stands for the other measures.
    gain, gain_error, item_error, ratio = (
        np.pad(row, (0, 1 + GROUPS), "edge") if row.ndim else float(row) for row in arrays["memory.budget"]
    )
    sharpening = Sharpening()
    if "memory.recipe" in arrays:
        content_weight, factored, _, weight = arrays["memory.recipe"].tolist()
        sharpening = Sharpening(Recipe(content_weight, factored, weight))
    fitted = FittedPrices(
        settings,
        scorer,
        Calibrator(arrays["memory.calibrator.users"], arrays["memory.calibrator.items"]),
        CostModel(gain, gain_error, float(np.mean(item_error)), ratio - 1),
        sharpening,
        float(arrays["memory.floor" if settings.multiplied else "memory.strength"][0]),
    )
    if not summary.repaired:
        return fitted
    # A floor's last three columns were its factor, shift and pull. Exposure's last eight were its prices.
    factors = scorer.items[:, -3] if settings.multiplied else np.ones(len(scorer.items))
    terms = Prices(PIVOT * np.log(factors), np.zeros(GROUPS), settings.multiplied)
    return replace(fitted, terms=terms, unpriced_width=scorer.users.shape[1] - (2 if settings.multiplied else 8))


def _sparse(arrays: Arrays, name: str) -> Any:
    if f"{name}.data" not in arrays:
        return None
    parts = arrays[f"{name}.data"], arrays[f"{name}.indices"], arrays[f"{name}.indptr"]
    matrix: Sparse = sparse.csr_array(parts, tuple(arrays[f"{name}.shape"].tolist()))
    matrix.check_format()
    return matrix


def _scorer(arrays: Arrays, name: str) -> Product:
    parts = [_sparse(arrays, f"{name}.terms.{part}") for part in ("history", "features", "items")]
    terms = None if parts[0] is None else Terms(*parts)
    return Product(arrays[f"{name}.users"], arrays[f"{name}.items"], terms, _sparse(arrays, f"{name}.offers"))
