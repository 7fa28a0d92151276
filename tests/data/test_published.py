"""The loaders, on small files in each publisher's layout, and downloads from a server of our own."""

import hashlib
import io
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from scipy import sparse

import fairshot
from fairshot import FairshotError
from fairshot.data.published.downloads import DOWNLOADS, Download

ML_1M = {
    "ml-1m/ratings.dat": "1::1::5::978300760\n1::2::3::978300761\n2::3::4::978300762\n",
    "ml-1m/movies.dat": "1::Misérables, Les (1995)::Drama|War\n2::B::Drama\n3::C::War\n",
}
ML_20M = {
    "ml-20m/ratings.csv": "userId,movieId,rating,timestamp\n7,1,3.5,1112486027\n7,3,4,1112486028\n",
    "ml-20m/movies.csv": 'movieId,title,genres\n1,"A, The",Drama\n2,B,War\n3,C,War\n',
    "ml-20m/genome-scores.csv": "movieId,tagId,relevance\n1,2,0.5\n1,1,0.25\n2,1,0.75\n2,2,1\n",
}


def lay_out(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(text.encode("latin-1"))
    return folder


def test_movielens_keeps_the_films_that_the_genome_covers(tmp_path):
    small, large = (fairshot.load_dataset(name, lay_out(tmp_path, ML_1M | ML_20M)) for name in ("ml-1m", "ml-20m"))
    assert small.interactions.rows() == [("1", "1", 5, 978300760), ("1", "2", 3, 978300761)]
    assert small.items.row(0) == ("1", "Misérables, Les (1995)", "Drama|War", [0.25, 0.5])
    assert (large.interactions.rows(), large.items["title"].to_list()) == ([("7", "1", 3.5, 1112486027)], ["A, The"])


def test_citeulike_joins_its_two_numberings(tmp_path):
    texts = "doc.id,title,citeulike.id,raw.title,raw.abstract\n1,a,9,First,One\n2,b,8,Second,Two\n"
    files = {"users.dat": "2 0 1\n1 1\n", "item-tag.dat": "0\n2 1 0\n", "tags.dat": "x\ny\n", "raw-data.csv": texts}
    data = fairshot.load_dataset("citeulike-a", lay_out(tmp_path, files))
    assert data.interactions.rows() == [("0", "0"), ("0", "1"), ("1", "1")]
    assert data.items.rows() == [("0", None, "First", "One"), ("1", ["y", "x"], "Second", "Two")]


def test_xing_is_put_together_from_its_tables(tmp_path):
    sparse.save_npz(tmp_path / "item_content.npz", sparse.csr_array(np.array([[0, 1.0], [2.5, 0], [1, 1]])))
    with pytest.raises(FairshotError, match=r"xing needs train\.csv"):
        fairshot.load_dataset("xing", tmp_path)
    data = fairshot.load_dataset(
        "xing", lay_out(tmp_path, {"train.csv": "uid,iid\n5,0\n", "vali_item.csv": "uid,iid\n5.0,1.0\n"})
    )
    assert (data.interactions.rows(), data.items.rows()) == (
        [("5", "0"), ("5", "1")],
        [("0", ["1=1.0"]), ("1", ["0=2.5"])],
    )


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """Serves one archive, and makes it the only download that there is."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        for name, text in ML_20M.items():
            files.writestr(name, text)
    (tmp_path / "served").mkdir()
    (tmp_path / "served" / "ml-20m.zip").write_bytes(archive.getvalue())
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setitem(
            DOWNLOADS, "ml-20m", Download(address, {"ml-20m.zip": f"md5:{hashlib.md5(archive.getvalue()).hexdigest()}"})
        )
        yield address
        server.shutdown()


def test_a_download_is_asked_for_checked_and_unpacked(mirror, command, tmp_path):
    arguments = "dataset", "ml-20m", "--data", "data", "--out", "out"
    assert "needs genome-scores.csv" in command(*arguments)[0]
    assert "Cannot download" in command(*arguments, "--download", "--mirror", mirror + "absent")[0]
    good = (served := tmp_path / "served" / "ml-20m.zip").read_bytes()
    served.write_bytes(good + b"more")
    assert "does not have its checksum" in command(*arguments, "--download")[0]
    assert not list((tmp_path / "data" / "ml-20m").iterdir())
    served.write_bytes(good)
    assert command(*arguments, "--download") == (0, "Wrote 1 interactions and 1 items to out.\n")


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("ml-100k", (100_000, 1682)),
        ("citeulike-a", (204_986, 16_980)),
        ("amazon-magazine", (89_689, 2428)),
        ("lastfm", (92_834, 17_632)),
    ],
)
def test_the_publishers_own_files_load(name, sizes, shared):
    data = fairshot.load_dataset(name, shared / "data")
    assert (data.interactions.height, data.interactions.join(data.items, on="item_id")["item_id"].n_unique()) == sizes
