"""The manual's recipe for an HNSW index, in a real PostgreSQL."""

import numpy as np
from integrations.test_export import RECIPES
from integrations.test_export import database as database
from needs import need


def test_the_query_uses_the_index_and_its_lists_pass_forty(policy, database, tmp_path, monkeypatch):
    policy.export(tmp_path / "vectors", width=32)
    monkeypatch.chdir(tmp_path)
    users = policy.state.data.users.ids.head(40)
    with need("psycopg").connect(database) as connection:
        scope = {"connection": connection}
        exec(RECIPES[1], scope)
        exact = [dict(scope["recommend"](user, 60)) for user in users]
        assert scope["recommend"]("stranger", 5) == []
        exec(RECIPES[2], scope)
        connection.execute("SET enable_seqscan = off")  # So few items are quicker to scan.
        plan = connection.execute("EXPLAIN " + scope["QUERY"], {"user": users[0], "k": 60}).fetchall()
        assert "Index Scan using fair_items_vector_idx" in str(plan)
        found = [dict(scope["recommend"](user, 60)) for user in users]
        connection.execute("RESET hnsw.iterative_scan; RESET hnsw.ef_search")
        assert len(scope["recommend"](users[0], 60)) <= 40
        connection.rollback()
    assert {len(items) for items in found} == {60}
    assert np.mean([len(one.keys() & other.keys()) for one, other in zip(found, exact, strict=True)]) > 0.95 * 60
