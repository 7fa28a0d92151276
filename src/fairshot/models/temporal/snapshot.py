"""The model's terms as of one moment: one by one to learn their weights, or summed into a scorer."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
from scipy import sparse

from fairshot.arrays import Floats, Ints, Sparse, entry_rows, scaled_rows, with_data
from fairshot.models.temporal import covariates
from fairshot.models.temporal.covariates import Covariates
from fairshot.models.temporal.past import Past
from fairshot.models.temporal.similarity import collaborative_vectors, from_content, next_items
from fairshot.ranking.kernels.pairs import pair_products
from fairshot.ranking.scorer import Product, Terms

type Weights = dict[str, float]

# A term is named for its factors, such as "long taste × recency" or "age × mainstream".
MEMORIES = "long", "short"
_SIMILARITY_GATES = "constant", "length", "recency"
_PERSONAL_BIASES = "short trend", "long trend", "age", "young"
_FADE_LIKES = 5
_FADE_POWER = -0.35


def term(*factors: str) -> str:
    """The name of a product of covariates."""
    return " × ".join(factor for factor in factors if factor != "constant")


@dataclass(frozen=True)
class Snapshot:
    """Everything that a score is made of, but the weights."""

    past: Past
    items: Covariates
    usual_habits: dict[str, float]
    vectors: Floats  # Items × factors.
    next_items: Sparse
    usual_launch: float  # The likes of a recent item in its first horizon.

    @classmethod
    def of(cls, past: Past, width: int) -> Snapshot:
        collaborative, trust = collaborative_vectors(past, width)
        usual_launch, launches = covariates.launches(past)
        targets = covariates.heat(past, usual_launch), launches, collaborative * np.sqrt(trust)
        predicted = from_content(past, np.column_stack(targets))
        items = covariates.item_covariates(past, usual_launch, predicted[:, 0], predicted[:, 1])
        # A softmax ignores the centre, but float32 sums do not, and users' scores stay near one scale.
        shares = np.exp(items["medium trend"]) / np.exp(items["medium trend"]).sum()
        items = {name: (values - shares @ values).astype(np.float32) for name, values in items.items()}
        habits = covariates.habits(past, items)
        return cls(
            past,
            items,
            {name: float(values.sum(dtype=np.float64)) / max(len(values), 1) for name, values in habits.items()},
            trust * collaborative + (1 - trust) * predicted[:, 2:],
            next_items(past),
            usual_launch,
        )

    @cached_property
    def histories(self) -> dict[str, Sparse]:
        return dict(zip(MEMORIES, covariates.histories(self.past), strict=True))

    @cached_property
    def users(self) -> Covariates:
        habits = covariates.habits(self.past, self.items)
        users = covariates.user_covariates(self.past, self.histories["long"], habits, self.usual_habits)
        return {name: values.astype(np.float32) for name, values in users.items()}

    @cached_property
    def _fade(self) -> Floats:
        """Similarity counts for less as an item gathers likes: a hit sells to all sorts."""
        counts = self.past.by_item(self.past.decay(covariates.HALF_LIVES["long"]))
        return ((1 + counts / _FADE_LIKES) ** _FADE_POWER).astype(np.float32)

    @cached_property
    def _sparse_similarities(self) -> dict[str, tuple[Sparse, Sparse]]:
        """Two factors for each, with a row for a past item and for a candidate."""
        identity = sparse.eye_array(len(self.vectors), dtype=np.float32, format="csr")
        similarities = {"next": (self.next_items, sparse.csr_array(identity))}
        if (features := self.past.features) is not None:
            similarities["content"] = features, scaled_rows(features, self._fade)
        return similarities

    def _bias_terms(self, user_name: str) -> list[str]:
        return list(self.items if user_name == "constant" else _PERSONAL_BIASES)

    def terms(self, user_rows: Ints, pairs: Sparse) -> Covariates:
        """Each term's value at the entries of `pairs`, which has a row for each of `user_rows`."""
        some = replace(self, past=self.past.for_users(user_rows))
        users = {name: values[entry_rows(pairs)] for name, values in some.users.items()}
        items = {name: values[pairs.indices] for name, values in self.items.items()}
        terms: Covariates = {
            term(item, user): items[item] * users[user] for user in users for item in self._bias_terms(user)
        }
        for memory, history in some.histories.items():
            similarities = {"taste": pair_products(pairs, history @ self.vectors, self.vectors * self._fade[:, None])}
            for name, factors in self._sparse_similarities.items():
                similarities[name] = Terms(history, *factors).at(pairs)
            for name, gate in product(similarities, _SIMILARITY_GATES):
                terms[term(f"{memory} {name}", gate)] = similarities[name] * users[gate]
        return terms

    def bias(self, weights: Weights, user_name: str = "constant") -> Floats:
        """The weighted sum of the item covariates that go with one user covariate."""
        parts = [weights.get(term(name, user_name), 0) * self.items[name] for name in self._bias_terms(user_name)]
        total: Floats = np.sum(parts, axis=0)
        return total

    def _history(self, weights: Weights, similarity: str) -> Sparse:
        """Both memories and all gates in one matrix, so that a similarity costs one product to serve."""
        values = np.zeros(self.past.likes.nnz, np.float32)
        for memory, history in self.histories.items():
            gates = [
                weights.get(term(f"{memory} {similarity}", gate), 0) * self.users[gate] for gate in _SIMILARITY_GATES
            ]
            values += history.data * self.past.of_users(np.sum(gates, axis=0))
        return with_data(self.past.likes, values)

    def user_side(self, weights: Weights) -> tuple[Floats, Sparse]:
        """The users' vectors, and their side of the sparse terms. It reads nothing of the items but their vectors."""
        names = ["next", "content"] if self.past.features is not None else ["next"]
        history = sparse.csr_array(sparse.hstack([self._history(weights, name) for name in names], format="csr"))
        return np.column_stack([self._history(weights, "taste") @ self.vectors, *self.users.values()]), history

    def scorer(self, weights: Weights, offsets: Floats) -> Product:
        """The weighted sum of the terms, plus an offset for each item."""
        similarities = self._sparse_similarities
        users, history = self.user_side(weights)
        terms = Terms(
            history,
            sparse.csr_array(sparse.block_diag([past for past, _ in similarities.values()], format="csr")),
            sparse.csr_array(sparse.hstack([candidates for _, candidates in similarities.values()], format="csr")),
        )
        biases = (self.bias(weights, name) + offsets * (name == "constant") for name in self.users)
        items = self.vectors * self._fade[:, None], *biases
        return Product(users, np.column_stack(items).astype(np.float32), terms)
