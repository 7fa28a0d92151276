"""The shared hard cases, through the command."""

import json

import polars as pl
import pytest
import reference

SAME = """clean float-ids leading-zeros long-ids ids-that-look-missing
repeated-rows other-scripts spreadsheet spaces shuffled"""
FIGURES = {"ndcg@15": 0.35493, "mdg_all": 0.3125, "mdg_min10": 0, "mdg_max10": 0.75, "mdg_zero_share": 0.5}


@pytest.fixture
def audit(shared, command):
    folder = shared / "cases" / "audit"
    return lambda case: command("audit", folder / case / "lists.csv", "--truth", folder / case / "truth.csv", "--json")


@pytest.fixture
def rank(shared, command):
    def rank(fit="", recommend=""):
        def words(text):
            return [shared / "cases" / "rank" / word if word.endswith(".csv") else word for word in text.split()]

        base = "interactions.csv --user-vectors users.csv --item-vectors items.csv --pool new --method none"
        status, fitted = command("fit", *words(f"{base} {fit}"), "--out", "P")
        if status:
            return status, None
        served = command("recommend", "P", "-k", 5, *words(recommend), "--out", "lists.csv")[1]
        return fitted + served, {
            user: " ".join(items) for user, items in reference.as_dict(pl.read_csv("lists.csv")).items()
        }

    return rank


@pytest.mark.parametrize("case", SAME.split())
def test_every_spelling_of_the_audit_gives_the_same_figures(case, audit):
    figures = json.loads(audit(case)[1])
    assert {key: figures[key] for key in FIGURES} == pytest.approx(FIGURES, abs=1e-5)


def test_no_shared_ids_shows_some_from_both_files(audit):
    message = audit("no-shared-ids")[0]
    assert "'u1'" in message
    assert "'xu1'" in message


@pytest.mark.parametrize(
    ("fit", "recommend", "expected", "said"),
    [
        ("", "", {"u1": "n1 n2 n3", "u2": "n3 n2 n1"}, "Wrote 9 rows"),
        ("", "--exclude exclude.csv", {"u1": "n2 n3", "u2": "n3 n2 n1", "bot": None}, "Short lists: 3"),
        ("", "--candidates candidates.csv --exclude exclude.csv", {"u1": "n3", "u2": "n3 n1"}, "Wrote 3 rows"),
        ("", "--users asked-users.csv", {"u1": None, "u2": "n3 n2 n1"}, "Fallback lists: 1"),
        ("--pool all", "", {"u1": "old2 n1 n2 n3", "u2": "old1 n3 n2 n1"}, "Wrote 11 rows"),
        ("--method opportunity", "", {"u1": "n1 n2 n3", "u2": "n3 n2 n1"}, "too little data to calibrate"),
    ],
)
def test_ranking_cases(fit, recommend, expected, said, rank):
    output, lists = rank(fit, recommend)
    assert {user: lists.get(user) for user in expected} == expected
    assert said in output


@pytest.mark.parametrize(
    ("name", "parts"), [("items-with-nan.csv", ["'n2'", "column x"]), ("items-too-wide.csv", ["2 wide", "3 wide"])]
)
def test_bad_vectors_write_nothing(name, parts, rank, tmp_path):
    message, _ = rank(f"--item-vectors {name}")
    assert all(part in message for part in (name, *parts))
    assert not list(tmp_path.iterdir())
