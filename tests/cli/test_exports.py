"""The shared exports, each from the command and from Python."""

import json
import shlex
from collections import defaultdict

import pandas as pd
import polars as pl
import pytest
import reference

import fairshot
from fairshot import FairshotError

USUAL = 0.71031, 3
VECTORS = "interactions.csv --user-vectors users.npy --method none --item-vectors"


def keywords(line):
    """A command's argument, and its options as Python's keywords."""
    first, *words = shlex.split(line)
    options = defaultdict(list)
    for option, value in zip(words[::2], words[1::2], strict=True):
        options[option[2:].replace("-", "_")].append(float(value) if option == "--min-rating" else value)
    return first, {name: values[0] if len(values) == 1 else values for name, values in options.items()}


@pytest.fixture
def enter(shared, command, monkeypatch):
    return lambda case: monkeypatch.chdir(shared / "cases" / "exports" / case)


@pytest.mark.parametrize(
    ("case", "line", "figures", "said"),
    [
        ("clicked", "lists.csv --truth truth.csv", USUAL, "clicked is 1"),
        (
            "event-types",
            "lists.csv --truth events.csv --event-column event --like transaction --like addtocart",
            USUAL,
            "view",
        ),
        ("impressions", "lists.csv --truth events.csv --event-column event_name --like select_item", USUAL, "3 of 12"),
        ("returns", "lists.csv --truth orders.csv", USUAL, "3 returns"),
        ("returns", "lists.csv --truth orders.csv --rating-column Quantity", USUAL, "3 returns"),
        ("guests", "lists.csv --truth orders.csv", USUAL, "2 rows with no customer"),
        *(
            ("list-per-row", f"{name} --truth truth.csv", USUAL, "each entry")
            for name in ("lists.jsonl", "lists.parquet", "structs.parquet", "nested.jsonl")
        ),
        ("latin-1", "lists.csv --truth truth.csv --encoding latin-1", USUAL, None),
        ("mixed-encodings", "lists.csv --truth truth.csv --encoding truth.csv=iso-8859-1", USUAL, None),
        ("mixed-encodings", "lists.csv --truth truth.csv --encoding iso-8859-1", (0.54364, 3), "'crÃ¨me'"),
        (
            "headerless-scores",
            "fractions.tsv --truth truth.csv --user-column 1 --item-column 2",
            USUAL,
            "3 as the score",
        ),
        ("headerless-scores", "fractions.tsv --truth truth.csv", USUAL, "3 as the score"),
        ("typed-headers", "lists.csv --truth shop.inter --min-rating 4", USUAL, "4 or more"),
        ("line-per-user", "lists.csv --truth ragged.txt", (0.74138, 6), "each line"),
        ("line-per-user", "lists.csv --truth even.txt", (0.58845, 9), "each line"),
    ],
)
def test_audits(case, line, figures, said, enter, command):
    enter(case)
    lists, options = keywords(line)
    printed = json.loads(command("audit", *shlex.split(line), "--json")[1])
    for found in printed, fairshot.audit(lists, **options).to_dict():
        assert (found["ndcg@15"], found["counts"]["matches"]) == pytest.approx(figures, abs=1e-5)
        assert said in " ".join(found["notes"]) if said else not found["notes"]


@pytest.mark.parametrize(
    ("case", "line", "lists", "said"),
    [
        ("clicked", "interactions.csv", {"u3": "B C"}, "3 pairs are not likes"),
        ("guests", "orders.csv", {"u1": "B D"}, "2 rows with no customer"),
        ("guest-zero", "orders.csv", {"0": "", "5": "22 23 24 25 26 27 28 29"}, "The user 0 has 9 of the 12 rows"),
        (
            "shopify",
            "orders_export.csv --items products_export.csv --pool new",
            {f"{name}@example.com": "BOWL-1 SCARF-1" for name in ("ada", "ben", "cy")},
            "5 rows, 3 users",
        ),
        ("woocommerce", "orders.csv --items products.csv --pool new", dict.fromkeys("567", "23 24"), "on ID"),
        ("padding-row", f"{VECTORS} items.npy --pool new", {"1": "4 5", "2": "5 4", "3": "4 5", "0": ""}, "as padding"),
    ],
)
def test_fits(case, line, lists, said, enter, command, tmp_path):
    enter(case)
    interactions, options = keywords(line)
    assert said in command("fit", *shlex.split(line), "--out", tmp_path / "policy")[1]
    for policy in fairshot.load(tmp_path / "policy"), fairshot.fit(interactions, **options):
        found = reference.as_dict(policy.recommend())
        in_order = list if case == "padding-row" else sorted
        assert {user: " ".join(in_order(found.get(user, ()))) for user in lists} == lists
        assert said in " ".join(policy.summary.read)


@pytest.mark.parametrize(
    ("case", "name", "line", "parts"),
    [
        ("event-types", "audit", "lists.csv --truth events.csv", "addtocart transaction view --event-column --like"),
        ("impressions", "audit", "lists.csv --truth events.csv", "event_name --event-column --like"),
        ("headerless-scores", "audit", "whole.tsv --truth truth.csv --user-column 1 --item-column 2", "rank score"),
        ("delta-table", "audit", "lists.csv --truth truth", "Delta Lake"),
        ("ids-from-one", "fit", f"{VECTORS} items.npy", "items.npy count"),
        ("swapped-vectors", "fit", "interactions.csv --user-vectors items.npy --item-vectors users.npy", "swapped"),
        ("vector-archives", "fit", f"{VECTORS} items.npz", ".npz .npy"),
        ("vector-archives", "fit", f"{VECTORS} items.pt", "PyTorch .npy"),
        ("long-ids-xlsx", "fit", "orders.xlsx", "user_id 15 text"),
    ],
)
def test_refusals(case, name, line, parts, enter, command, tmp_path):
    enter(case)
    first, options = keywords(line)
    with pytest.raises(FairshotError) as error:
        getattr(fairshot, name)(first, **options)
    assert command(name, *shlex.split(line), *["--out", tmp_path / "policy"] * (name == "fit"))[0] == str(error.value)
    assert [part for part in parts.split() if part not in str(error.value)] == []


@pytest.mark.parametrize("name", ["iso", "milliseconds", "microseconds", "yyyymmdd", "sept"])
def test_times(name, enter, command, tmp_path):
    enter("times")
    output = command("split", f"{name}.csv", "--by", "time", "--at", "2024-09-10", "--out", tmp_path / "out")[1]
    assert f"as {name if name.endswith('seconds') else 'dates'}" in output
    for test in pl.read_csv(tmp_path / "out" / "test.csv"), fairshot.time_split(f"{name}.csv", at="2024-09-10").test:
        assert test.select("user_id", "item_id").rows() == [("u1", "B"), ("u2", "A")]


def test_times_that_could_be_misread_and_times_in_whole_seconds(enter, command, tmp_path):
    enter("times")
    assert "column timestamp" in command("split", "yy-mm-dd.csv", "--by", "time", "--out", tmp_path / "out")[0]
    with pytest.raises(FairshotError, match="column timestamp"):
        fairshot.time_split("yy-mm-dd.csv")
    frame = pd.read_csv("iso.csv").astype({"timestamp": "datetime64[s]"})
    assert fairshot.fit(frame).summary.interactions == 5
    assert len(fairshot.time_split(frame, at="2024-09-10").interactions) == 3


def test_a_real_shops_export_is_read_unedited(shared, command):
    status, output = command("inspect", shared / "data" / "online-retail" / "raw" / "first-two-months.csv.gz")
    assert status == 0
    assert "28,866 rows with no customer" in output
    assert "1,595 returns" in output


def test_a_shop_names_its_columns_once_and_then_updates_with_each_export(command, write):
    header = "who,code,step,gift\n"
    write(header + "a,1,zakup,0\na,2,odslona,1\nb,2,zakup,0\n", "monday.csv")
    write(header + "b,3,odslona,0\nc,1,odslona,1\n", "tuesday.csv")
    columns = "ID,Type,SKU,Published,Colour\n"
    write(columns + "1,simple,A,1,red\n2,simple,B,1,blue\n3,simple,C,1,red\n4,simple,D,1,blue\n", "products.csv")
    write(columns + "4,simple,D,-1,blue\n5,simple,E,1,red\n", "changed.csv")
    options = "--user-column who --item-column code --event-column step --like zakup --ignore-column gift"
    status, output = command("run", "monday.csv", "--items", "products.csv", *options.split(), "--out", "shop")
    assert (status, output.count("Joined products.csv on ID"), "Colour." in output) == (0, 1, False)
    status, output = command("update", "shop/policy", "--feedback", "tuesday.csv", "--items", "changed.csv")
    assert (status, "0 of 2 rows" in output) == (0, True)
    policy = fairshot.load("shop/policy")
    assert (policy.state.data.likes.nnz, policy.state.pool.ids.to_list()) == (2, ["1", "2", "3", "5"])


def test_an_audit_names_the_catalogues_columns_that_it_does_not_use():
    lists = pl.DataFrame({"user_id": "u", "item_id": ["a"], "rank": 1})
    items = pl.DataFrame({"item_id": ["a"], "title": "Hat", "shelf": "x", "price": 3})
    assert fairshot.audit(lists, items=items, group="shelf").notes == [
        "Columns of The items table that are not used: price."
    ]
