"""`--method none` on a converted model gives that library's own top 10."""

import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from needs import need
from reference import assert_same_lists
from scipy import sparse

import fairshot
from fairshot import FairshotError

MODELS = """lightfm lightfm-no-dataset rectools-als rectools-lightfm rectools-svd lenskit-implicit lenskit-unkept
lenskit-biased lenskit-biased-trained lenskit-flexmf lenskit-flexmf-trained"""


@pytest.fixture(scope="module")
def likes(shop):
    return shop.interactions.filter(pl.col("user_id") < "reader-00150").sample(fraction=1, shuffle=True, seed=0)


@pytest.mark.filterwarnings("ignore:OpenBLAS is configured")
@pytest.mark.parametrize(
    ("module", "name"), [("als", "AlternatingLeastSquares"), ("bpr", "BayesianPersonalizedRanking")]
)
def test_implicit(module, name, likes):
    kind = getattr(getattr(need("implicit").cpu, module), name)
    users, items = (likes[side].unique(maintain_order=True).to_list() for side in ("user_id", "item_id"))
    cells = [
        likes[side].cast(pl.Enum(ids)).to_physical().to_numpy()
        for side, ids in (("user_id", users), ("item_id", items))
    ]
    seen, model = sparse.csr_matrix((np.ones(likes.height, np.float32), cells)), kind(8, random_state=0)
    with pytest.raises(FairshotError, match="not a fitted factor model"):
        fairshot.vectors_from(model)
    model.fit(seen, show_progress=False)
    columns, scores = model.recommend(np.arange(len(users)), seen, 10)
    theirs = {
        "user_id": np.repeat(users, 10),
        "item_id": np.array(items)[columns.ravel()],
        "rank": np.tile(np.arange(1, 11), len(users)),
    }
    vectors = fairshot.vectors_from(model, user_ids=users, item_ids=items)
    assert_same_lists(
        fairshot.fit(likes, **vectors, method="none", k=10).recommend(),
        pl.DataFrame(theirs | {"score": scores.ravel()}),
    )
    with pytest.raises(FairshotError, match="149 user ids, but the model has 150"):
        fairshot.vectors_from(model, user_ids=users[1:])


@pytest.fixture(scope="module")
def converted(likes, tmp_path_factory):
    python, folder = (
        need("FAIRSHOT_OTHER_PYTHON", os.environ.get("FAIRSHOT_OTHER_PYTHON")),
        tmp_path_factory.mktemp("others"),
    )
    likes.write_csv(folder / "likes.csv")
    (folder / "fairshot").symlink_to(Path(fairshot.__file__).parent)
    script = Path(__file__).with_name("other_libraries.py")
    subprocess.run(
        [python, script, folder / "likes.csv", folder], env=os.environ | {"PYTHONPATH": str(folder)}, check=True
    )
    return folder


@pytest.mark.parametrize("name", MODELS.split())
def test_libraries_in_their_own_environment(name, converted, likes):
    vectors = {side: converted / name / f"{side}.jsonl" for side in ("user_vectors", "item_vectors")}
    theirs = pl.read_csv(converted / name / "lists.csv")
    assert_same_lists(fairshot.fit(likes, **vectors, method="none", k=10).recommend(), theirs)


def test_lightfms_features_are_never_taken_for_items(converted):
    alone, without_features, with_others = (converted / "lightfm" / "refusals.txt").read_text().splitlines()
    assert "could be items or features" in alone
    assert "Give the same item_features" in without_features
    assert "Give the matrix that it was fitted with" in with_others


def test_euclidean_vectors_rank_the_nearest_item_first():
    rng = np.random.default_rng(0)
    users, items = rng.normal(size=(5, 3)), rng.normal(size=(20, 3))
    members = {
        "__module__": "rectools.models",
        "is_fitted": True,
        "u2i_dist": SimpleNamespace(name="EUCLIDEAN"),
        "_get_users_factors": lambda *_: SimpleNamespace(embeddings=users, biases=None),
        "_get_items_factors": lambda *_: SimpleNamespace(embeddings=items, biases=None),
    }
    ids = SimpleNamespace(external_ids=range(20))
    vectors = fairshot.vectors_from(type("Dssm", (), members)(), SimpleNamespace(user_id_map=ids, item_id_map=ids))
    nearest = np.linalg.norm(users[:, None] - items, axis=2).argsort()
    assert (fairshot.top_k(vectors.user_vectors, vectors.item_vectors, 20)[0] == nearest).all()
