"""Other libraries' fitted factor models as fairshot's vectors.

This file needs NumPy alone, of any version, so that it also runs where a library's pins keep the rest of fairshot out.
"""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairshot.errors import FairshotError

Matrix = NDArray[Any]
Found = tuple[Matrix, Matrix, Iterable[Any] | None, Iterable[Any] | None]


@dataclass(frozen=True, repr=False)
class ModelVectors(Mapping[str, Any]):
    """Vectors whose products are in the order of the model's scores. Pass it on as `fit(interactions, **vectors)`."""

    user_vectors: Matrix
    item_vectors: Matrix
    user_ids: list[str]
    item_ids: list[str]

    def __getitem__(self, keyword: str) -> Any:
        import polars as pl

        ids, vectors = {
            "user_vectors": (self.user_ids, self.user_vectors),
            "item_vectors": (self.item_ids, self.item_vectors),
        }[keyword]
        return pl.DataFrame({"id": ids, "vector": vectors})

    def __iter__(self) -> Iterator[str]:
        return iter(("user_vectors", "item_vectors"))

    def __len__(self) -> int:
        return 2

    def __repr__(self) -> str:
        return (
            f"<ModelVectors: {len(self.user_vectors):,} users, {len(self.item_vectors):,} items, "
            f"{self.item_vectors.shape[1]} wide>"
        )

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write user_vectors.jsonl and item_vectors.jsonl, for --user-vectors and --item-vectors."""
        Path(folder).mkdir(parents=True, exist_ok=True)
        for side, ids, vectors in (
            ("user", self.user_ids, self.user_vectors),
            ("item", self.item_ids, self.item_vectors),
        ):
            partial = Path(folder, f".{side}_vectors.{os.getpid()}.partial")
            with partial.open("w", encoding="utf-8") as file:
                file.writelines(
                    json.dumps({f"{side}_id": id_, "vector": row.tolist()}) + "\n"
                    for id_, row in zip(ids, vectors, strict=True)
                )
            partial.replace(Path(folder, f"{side}_vectors.jsonl"))


def vectors_from(
    model: Any,
    dataset: Any = None,
    *,
    user_ids: Iterable[Any] | None = None,
    item_ids: Iterable[Any] | None = None,
    user_features: Any = None,
    item_features: Any = None,
) -> ModelVectors:
    """The vectors of a fitted implicit, LightFM, RecTools or LensKit model, or of a LensKit pipeline.

    Args:
        model: The fitted model or pipeline.
        dataset: The library's own. RecTools needs it. LightFM needs it, or else each side's features or ids.
        user_ids: The users' ids in the order of the model's rows. By default the library's, else row numbers.
        item_ids: The same for the items.
        user_features: The matrix that a LightFM model was fitted with, if any.
        item_features: The same for the items.
    """
    readers: dict[str, Callable[[], Found]] = {
        "implicit": lambda: _implicit(model),
        "lightfm": lambda: _lightfm(model, dataset, (user_features, item_features), (user_ids, item_ids)),
        "rectools": lambda: _rectools(model, dataset),
        "lenskit": lambda: _lenskit(model),
    }
    library = next(
        (name for kind in type(model).__mro__ if (name := kind.__module__.partition(".")[0]) in readers), None
    )
    if library is None:
        raise FairshotError(
            f"{type(model).__name__} is not a model of {', '.join(readers)}. Give its vectors or its scores to fit."
        )
    try:
        users, items, own_users, own_items = readers[library]()
    except AttributeError:
        users = items = np.zeros(0)
    if np.ndim(users) != 2 or np.ndim(items) != 2:
        raise FairshotError(
            f"This {type(model).__name__} is not a fitted factor model. Give its scores to fit instead."
        )
    ids = (
        _ids("user", own_users if user_ids is None else user_ids, len(users)),
        _ids("item", own_items if item_ids is None else item_ids, len(items)),
    )
    return ModelVectors(np.array(users, np.float32), np.array(items, np.float32), *ids)


def _ids(side: str, ids: Iterable[Any] | None, count: int) -> list[str]:
    if isinstance(ids, Mapping):
        raise FairshotError(f"{side}_ids must be the ids in the order of the model's rows, not a mapping.")
    names = [str(id_) for id_ in (range(count) if ids is None else ids)]
    if len(names) != count:
        raise FairshotError(f"There are {len(names):,} {side} ids, but the model has {count:,} {side}s.")
    return names


def _with_biases(users: Matrix, items: Matrix, user_biases: Any, item_biases: Any) -> tuple[Matrix, Matrix]:
    if user_biases is None and item_biases is None:
        return users, items
    own = [
        np.zeros(len(side)) if biases is None else np.ravel(biases)
        for side, biases in ((users, user_biases), (items, item_biases))
    ]
    return np.column_stack([users, own[0], np.ones(len(users))]), np.column_stack([items, np.ones(len(items)), own[1]])


def _implicit(model: Any) -> Found:
    """Any biases are already columns of the factors."""
    model = model.to_cpu() if hasattr(model, "to_cpu") else model
    return model.user_factors, model.item_factors, None, None


def _lightfm(model: Any, dataset: Any, features: tuple[Any, Any], given_ids: tuple[Any, Any]) -> Found:
    """A row of its embeddings is a feature's, and it does not record whether those were simply the ids."""
    if model.item_embeddings is None:
        raise AttributeError
    ids: list[Any] = [None, None]
    for at, (side, embeddings) in enumerate((("user", model.user_embeddings), ("item", model.item_embeddings))):
        if features[at] is not None and features[at].shape[1] != len(embeddings):
            raise FairshotError(
                f"{side}_features has {features[at].shape[1]:,} columns, but this LightFM model was fitted with "
                f"{len(embeddings):,}. Give the matrix that it was fitted with."
            )
        if dataset is not None:
            rows, columns = dataset.mapping()[2 * at : 2 * at + 2]
            ids[at] = sorted(rows, key=rows.get)
            by_features = len(embeddings) != len(rows) or (len(embeddings) == len(columns) and columns != rows)
            if by_features and features[at] is None:
                raise FairshotError(f"This LightFM model was fitted with features. Give the same {side}_features.")
        elif features[at] is None and given_ids[at] is None:
            raise FairshotError(
                f"The {len(embeddings):,} {side} rows of this LightFM model could be {side}s or features. Give its "
                f"dataset, or the {side}_features that it was fitted with or, if there were none, {side}_ids."
            )
    user_biases, users = model.get_user_representations(features[0])
    item_biases, items = model.get_item_representations(features[1])
    return *_with_biases(users, items, user_biases, item_biases), ids[0], ids[1]


def _rectools(model: Any, dataset: Any) -> Found:
    """Only some of its models have a public way to the vectors, and those differ; all have this one."""
    if dataset is None:
        raise FairshotError("A RecTools model needs its dataset: vectors_from(model, dataset).")
    if not model.is_fitted:
        raise AttributeError
    user = model._get_users_factors(dataset)
    item = model._get_items_factors(dataset)
    users = user.embeddings
    items = item.embeddings
    biases = (user.biases, item.biases)
    if model.u2i_dist.name == "EUCLIDEAN":  # The nearest has the largest u · v − ‖v‖² / 2.
        biases = None, -np.square(items).sum(axis=1) / 2
    elif model.u2i_dist.name == "COSINE":
        items = items / np.maximum(np.linalg.norm(items, axis=1, keepdims=True), 1e-30)
    # Items with features and no history come last, and not every model has vectors for them.
    ids = dataset.user_id_map.external_ids[: len(users)], dataset.item_id_map.external_ids[: len(items)]
    return *_with_biases(users, items, *biases), *ids


def _lenskit(model: Any) -> Found:
    """Unless told to prefer its trained user vectors, a pipeline makes each afresh from the user's history."""
    is_pipeline = hasattr(model, "node")
    scorer = model.node("scorer").component if is_pipeline else model
    if hasattr(scorer, "model"):
        network = scorer.model
        if getattr(network, "u_layers", None) is not None:
            raise FairshotError(
                "A FlexMF model with convolution layers is not supported. Give its scores to fit instead."
            )
        parts = network.u_embed, network.i_embed, network.u_bias, network.i_bias
        users, items, user_biases, item_biases = (
            None if part is None else part.weight.detach().cpu().numpy() for part in parts
        )
    else:
        users = scorer.user_embeddings
        items = scorer.item_embeddings
        bias = getattr(scorer, "bias", None)
        user_biases = None if bias is None else bias.global_bias + bias.user_biases
        item_biases = None if bias is None else bias.item_biases
    lookup = model.node("history-lookup", missing=None) if is_pipeline else None
    if lookup is not None and getattr(scorer.config, "user_embeddings", "prefer") != "prefer":
        user_ids, users, user_biases = _lenskit_from_histories(scorer, lookup.component, items)
    else:
        user_ids = scorer.users.ids()
    if users is None or items is None:
        raise AttributeError
    return *_with_biases(users, items, user_biases, item_biases), user_ids, scorer.items.ids()


def _lenskit_from_histories(scorer: Any, lookup: Any, items: Any) -> tuple[list[Any], Matrix, Any]:
    """The ids, vectors and biases of the users who have a history."""
    user_ids = []
    vectors = []
    biases = []
    for user_id in lookup.interactions.row_vocabulary.ids().tolist():
        history = lookup(user_id).query_items
        if history is None or not len(history):
            continue
        if hasattr(scorer, "new_user_embedding"):
            vector, bias = scorer.new_user_embedding(None, history)
        else:  # FlexMF
            vector, bias = items[history.numbers(vocabulary=scorer.items)].mean(axis=0), None
        user_ids.append(user_id)
        vectors.append(vector)
        biases.append(0.0 if bias is None else bias + scorer.bias.global_bias)
    return user_ids, np.array(vectors), biases if any(biases) else None
