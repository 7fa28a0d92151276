import numpy as np
import pandas as pd
import polars as pl
import pytest

from fairshot import FairshotError
from fairshot.data.vectors import read_vectors
from fairshot.io.reader import Reader

VALUES = [[1.5, -2], [3, 4]]
USERS = pl.DataFrame({"user_id": ["u"], "x": [1], "y": [0]})


def test_every_form_gives_the_same_vectors(write, tmp_path):
    np.save(tmp_path / "a.npy", np.asfortranarray(VALUES))
    sources = [
        np.array(VALUES),
        tmp_path / "a.npy",
        write("id,y,title,x\n0,-2,Zero,1.5\n1,4,One,3\n", "columns.csv"),
        write('item_id,vector\n0,"[1.5, -2]"\n1,[3. 4.]\n', "packed.csv"),
        pl.DataFrame({"item_id": [0, 1], "vector": np.array(VALUES)}),
        pd.DataFrame({"item_id": [0, 1], "vector": list(np.array(VALUES))}),
    ]
    for source in sources:
        items = read_vectors(Reader(), USERS, source)[1]
        assert (items.ids.to_list(), items.values.tolist()) == (["0", "1"], VALUES)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item_id,x,y\na,1,2\nb,NaN,2\n", "row 3, column x: expected a finite number for 'b'"),
        ("item_id,x,y\na,1,1e300\n", "the vector of 'a', column 1"),
        ("item_id,x,y,z\na,1,2,3\n", "2 wide, but .* 3 wide"),
        ("item_id,x,y\na,1,2\na,1,3\n", "row 3, column item_id: 'a' already has a vector"),
        ("item_id,v\na,[1 2]\nb,[1]\n", "row 3, column v: the vector of 'b' is 1 wide"),
        ("item_id\na\n", "no vectors"),
    ],
)
def test_bad_vectors_are_refused(text, message, write):
    with pytest.raises(FairshotError, match=message):
        read_vectors(Reader(), USERS, write(text))


def test_a_pickled_array_is_never_opened(tmp_path):
    np.save(tmp_path / "a.npy", np.array([[{}, {}]], object))
    with pytest.raises(FairshotError, match=r"not a whole \.npy file of numbers"):
        read_vectors(Reader(), USERS, tmp_path / "a.npy")
