import json
import shlex

import numpy as np

EVENTS = (
    "visitor,product_id,action,gift note\n1,11,view,\n1,12,purchase,hi\n2,11,purchase,\n,12,purchase,\n2,014,view,\n"
)
PRODUCTS = "ID,SKU,colour\n11,A-1,red\n12,B-1,red\n13,C-1,blue\n14,D-1,blue\n"


def test_inspect_leads_to_a_fit_that_runs(command, write):
    write(EVENTS, "my events.csv"), write(PRODUCTS, "products.csv")
    problem, output = command("inspect", "products.csv", "my events.csv")
    assert "action has the values purchase, view" in problem
    assert "not certain" in output
    words = shlex.split(output.splitlines()[-1].replace("VALUE", "purchase"))
    assert command(*words[1:])[0] == 0

    status, output = command("inspect", "products.csv", "my events.csv", "--like", "purchase", "--json")
    found = json.loads(output)
    assert (status, found["inputs"]) == (0, {"items": "products.csv", "interactions": "my events.csv"})
    assert found["columns"] == {
        "items": {"ID": "item", "SKU": "identifier, left out", "colour": "category"},
        "interactions": {"visitor": "user", "product_id": "item", "action": "event", "gift note": "not used"},
    }
    for part in "1 row with no customer", "2 of the 3 items are in products.csv", "leading zeros":
        assert part in " ".join(found["notes"])
    assert command(*shlex.split(found["command"])[1:])[0] == 0


def test_vectors_and_tables_with_no_header_are_told_apart(command, write, tmp_path):
    write("b1\tu1\t4\nb2\tu1\t2\nb1\tu2\t5\n", "ratings.tsv")
    write("item_id,f0,f1\nb1,0.5,-1\nb2,1.5,2\n", "b.csv")
    write('{"user_id": "u1", "vector": [0.5, 1.5]}\n{"user_id": "u2", "vector": [1.5, 0.5]}', "a.jsonl")
    expected = "fairshot fit ratings.tsv --item-vectors b.csv --user-vectors a.jsonl --out policy"
    assert command("inspect", "ratings.tsv", "b.csv", "a.jsonl")[1].splitlines()[-1] == expected
    write("user_id,item_id\n0,0\n1,2\n", "likes.csv")
    np.save(tmp_path / "P.npy", np.ones((2, 2))), np.save(tmp_path / "item_factors.npy", np.ones((3, 2)))
    found = json.loads(command("inspect", "item_factors.npy", "P.npy", "likes.csv", "--json")[1])
    assert found["inputs"] == {"interactions": "likes.csv", "user_vectors": "P.npy", "item_vectors": "item_factors.npy"}


def test_a_file_that_fits_nothing_is_named_with_the_reason(command, write):
    write("user_id,item_id\na,b\n", "likes.csv"), write("who,what\nann,hat\n", "odd.csv")
    problem, output = command("inspect", "likes.csv", "odd.csv", "absent.csv")
    assert "odd.csv has no user column" in problem
    assert "Cannot read absent.csv" in problem
    assert output.splitlines()[-1] == "fairshot fit likes.csv --out policy"
    assert "needs interactions" in command("inspect", write(PRODUCTS))[0]
