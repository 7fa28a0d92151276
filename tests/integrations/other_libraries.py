"""Fits other libraries' models, and saves each one's vectors and own top 10: python other_libraries.py LIKES OUT

RecTools needs an older Python than fairshot does, so this runs in an environment of its own.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from fairshot import FairshotError, vectors_from

likes, out = pd.read_csv(sys.argv[1]), Path(sys.argv[2])
users, items = likes["user_id"].unique(), likes["item_id"].unique()
shelves = {item: f"shelf {at % 7}" for at, item in enumerate([*items, "unmet"])}


def save(name, vectors, lists):
    vectors.save(out / name)
    lists[["user_id", "item_id", "rank", "score"]].to_csv(out / name / "lists.csv", index=False)


def lightfm():
    from lightfm import LightFM
    from lightfm.data import Dataset

    dataset = Dataset()
    dataset.fit(users, shelves, item_features=shelves.values())
    seen = dataset.build_interactions(likes[["user_id", "item_id"]].to_numpy())[0]
    features = dataset.build_item_features((item, [shelf]) for item, shelf in shelves.items())
    model = LightFM(8, loss="warp", random_state=0).fit(seen, item_features=features, epochs=3)
    rows, columns = np.nonzero(seen.toarray() == 0)
    scores = model.predict(rows, columns, item_features=features)
    lists = pd.DataFrame({"user_id": users[rows], "item_id": np.array(list(shelves))[columns], "score": scores})
    lists["rank"] = lists.groupby("user_id")["score"].rank("first", ascending=False).astype(int)
    save("lightfm", vectors_from(model, dataset, item_features=features), lists[lists["rank"] <= 10])
    with_no_dataset = vectors_from(model, user_ids=users, item_ids=shelves.keys(), item_features=features)
    save("lightfm-no-dataset", with_no_dataset, lists[lists["rank"] <= 10])
    refusals = []
    for options in {"user_ids": users}, {"dataset": dataset}, {"dataset": dataset, "item_features": features[:, 1:]}:
        try:
            vectors_from(model, **options)
        except FairshotError as error:
            refusals.append(str(error))
    (out / "lightfm" / "refusals.txt").write_text("\n".join(refusals))


def rectools():
    from implicit.als import AlternatingLeastSquares
    from lightfm import LightFM
    from rectools import models
    from rectools.dataset import Dataset

    features = pd.DataFrame({"id": list(shelves), "feature": "shelf", "value": list(shelves.values())})
    pairs = likes.assign(weight=1.0, datetime=pd.Timestamp(0))
    dataset = Dataset.construct(pairs, item_features_df=features, cat_item_features=["shelf"])
    for name, model in {
        "rectools-als": models.ImplicitALSWrapperModel(AlternatingLeastSquares(8, iterations=3, random_state=0)),
        "rectools-lightfm": models.LightFMWrapperModel(LightFM(8, loss="warp", random_state=0), epochs=3),
        "rectools-svd": models.PureSVDModel(8),
    }.items():
        model.fit(dataset)
        save(name, vectors_from(model, dataset), model.recommend(users, dataset, 10, filter_viewed=True))


def lenskit():
    from lenskit import recommend, topn_pipeline
    from lenskit.als import BiasedMFScorer, ImplicitMFScorer
    from lenskit.data import from_interactions_df
    from lenskit.flexmf import FlexMFImplicitScorer

    data = from_interactions_df(likes.assign(rating=np.random.default_rng(0).integers(1, 6, len(likes)).astype(float)))
    for name, scorer in {
        "lenskit-implicit": ImplicitMFScorer(embedding_size=8, epochs=3),
        "lenskit-unkept": ImplicitMFScorer(embedding_size=8, epochs=3, user_embeddings=False),
        "lenskit-biased": BiasedMFScorer(embedding_size=8, epochs=3),
        "lenskit-biased-trained": BiasedMFScorer(embedding_size=8, epochs=3, user_embeddings="prefer"),
        "lenskit-flexmf": FlexMFImplicitScorer(embedding_size=8, epochs=2),
        "lenskit-flexmf-trained": FlexMFImplicitScorer(embedding_size=8, epochs=2, user_embeddings="prefer"),
    }.items():
        pipeline = topn_pipeline(scorer)
        pipeline.train(data)
        lists = pd.concat(recommend(pipeline, user, 10).to_df().assign(user_id=user) for user in users)
        save(name, vectors_from(pipeline), lists)


if __name__ == "__main__":
    lightfm()
    rectools()
    lenskit()
