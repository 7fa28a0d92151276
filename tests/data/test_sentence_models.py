"""A policy keeps to the sentence model that it was fitted with."""

import re

import polars as pl
import pytest
from needs import need

import fairshot
from fairshot import FairshotError
from fairshot.models.features import semantic

NAME = "sentence-transformers/all-MiniLM-L6-v2"


def test_an_update_loads_the_fits_revision_and_refuses_another_model(tmp_path, monkeypatch):
    library = need("sentence_transformers")
    items = pl.DataFrame({"item_id": [1, 2, 3], "title": ["A dog and its lead", "Baking rye bread", "Walking hounds"]})
    likes = pl.DataFrame({"user_id": ["vet", "cook"], "item_id": [1, 2]})
    fairshot.fit(likes, items=items, semantic=NAME, pool="new", method="none").save(tmp_path / "policy")
    policy = fairshot.load(tmp_path / "policy")
    revision = policy.state.features.encoders[-1].revision
    assert re.fullmatch("[0-9a-f]{40}", revision)

    load = library.SentenceTransformer
    loaded = {}

    def recording(name, **options):
        loaded[options["revision"]] = load(name, **options)
        return loaded[options["revision"]]

    monkeypatch.setattr(library, "SentenceTransformer", recording)
    monkeypatch.setattr(semantic, "_last", {})
    arrival = pl.DataFrame({"item_id": [4], "title": ["A puppy"]})
    assert policy.updated(items=arrival).summary.pool_items == 2
    assert list(loaded) == [revision]

    next(loaded[revision].parameters()).data.neg_()
    with pytest.raises(FairshotError, match="not the one that the policy was fitted with"):
        policy.updated(items=arrival)
