"""A real server, started by its command, on loopback."""

import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import polars as pl
import pytest
from reference import assert_same_lists

import fairshot
from fairshot.policy.saving import storage


@pytest.fixture(scope="module")
def server(policy, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    policy.save(folder)
    command = [sys.executable, "-m", "fairshot", "serve", folder, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+", process.stdout.readline())[0]
            with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
                yield client, folder
        finally:
            process.terminate()


@pytest.fixture
def client(server, policy):
    swap(server, policy)
    return server[0]


def wait_for(client, **health):
    deadline = time.monotonic() + 60
    while not health.items() <= client.get("/health").json().items():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def swap(server, policy):
    client, folder = server
    policy.save(folder)
    wait_for(client, policy=(version := storage.load(folder)[1]), status="ok")
    return version


def table(answers):
    return pl.DataFrame({"user_id": answer["user_id"], **entry} for answer in answers for entry in answer["items"])


def test_lists_are_those_of_recommend(client, policy):
    users = [*policy.state.data.users.ids.head(60), "stranger"]
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda user: client.get("/recommendations", params={"user_id": user}).json(), users))
    assert_same_lists(table(answers), policy.recommend(users))
    assert [answer["fallback"] for answer in answers] == [False] * 60 + [True]
    assert len(client.get("/recommendations?user_id=x&k=3").json()["items"]) == 3


def test_a_batch_obeys_candidates_and_exclusions(client, policy):
    users, candidates = ["stranger", *policy.state.data.users.ids.head(20)], policy.state.pool.ids.head(12).to_list()
    exclude = policy.recommend(users, candidates=candidates).filter(pl.col("rank") <= 3).select("user_id", "item_id")
    request = {"user_ids": users, "candidates": [*candidates, "absent"], "exclude": exclude.to_dicts()}
    answers = client.post("/recommendations", json=request).json()["lists"]
    assert_same_lists(table(answers), policy.recommend(users, candidates=candidates, exclude=exclude))
    assert client.post("/recommendations", json=request | {"candidates": []}).json()["lists"][0]["items"] == []


@pytest.mark.parametrize(
    ("request_", "status"),
    [
        ({"json": {"user_ids": ["u"], "exlude": []}}, 422),
        ({"json": {"user_ids": ["u"] * 1001}}, 422),
        ({"json": {"user_ids": ["u"] * 1000, "k": 1000}}, 413),
        ({"content": b" " * (2**22 + 1)}, 413),
        ({"content": b'{"user_ids": ["\\ud800"]}', "headers": {"content-type": "application/json"}}, 422),
        ({"json": {"user_ids": ["u"], "exclude": [{}] * 100_000}}, 422),
        ({"json": {"user_ids": ["u"], "exclude": [[]] * 300_000}}, 413),
        ({"json": dict.fromkeys(map(str, range(10_000)))}, 422),
        ({"content": b"[" * 50_000, "headers": {"content-type": "application/json"}}, 422),
        ({"content": b'{"user_ids": ["u"]}', "headers": {"content-type": "text/plain"}}, 422),
        ({"json": {"user_ids": ["u"]}, "headers": {"host": "elsewhere.example"}}, 400),
    ],
)
def test_bad_requests_are_refused(request_, status, client):
    assert client.post("/recommendations", **request_).status_code == status


def test_swaps_under_load_drop_nothing_mix_nothing_and_serve_no_retired_item(client, server, policy):
    gone = policy.recommend(["stranger"])["item_id"][0]
    policies, users, answers, going = (
        [policy.updated(retire=[gone]), policy],
        ["stranger", *policy.state.data.users.ids.head(9)],
        [],
        True,
    )

    def ask():
        while going:
            answers.append(client.post("/recommendations", json={"user_ids": users}).raise_for_status().json()["lists"])
            answers.append([client.get("/recommendations?user_id=stranger").raise_for_status().json()])

    with ThreadPoolExecutor(2) as pool:
        askers = [pool.submit(ask) for _ in range(2)]
        try:
            versions = {swap(server, one): one.recommend(users) for one in policies * 2}
        finally:
            going = False
    assert [asker.result() for asker in askers] == [None, None]
    assert {lists[0]["policy"] for lists in answers} == set(versions)
    for lists in answers:
        expected = versions[lists[0]["policy"]].filter(pl.col("user_id").is_in([one["user_id"] for one in lists]))
        assert_same_lists(table(lists), expected)
    assert gone not in next(iter(versions.values()))["item_id"]


def test_rollbacks_under_load_fail_no_request(client, server, policy):
    original, versions, going = client.get("/health").json()["policy"], set(), True

    def ask():
        while going:
            versions.add(client.get("/recommendations?user_id=stranger").raise_for_status().json()["policy"])
            time.sleep(0.01)

    with ThreadPoolExecutor(1) as pool:
        asker = pool.submit(ask)
        try:
            for _ in range(3):
                successor = swap(server, policy.base)
                fairshot.rollback(server[1])
                wait_for(client, policy=original, status="ok")
        finally:
            going = False
    assert (asker.result(), versions) == (None, {original, successor})


def test_a_damaged_update_leaves_the_old_policy_serving(client, server, policy):
    before = client.get("/recommendations?user_id=u").json()
    (server[1] / "manifest.json").write_text("{")
    wait_for(client, status="stale")
    assert client.get("/recommendations?user_id=u").json() == before
    metrics = client.get("/metrics").text
    assert "fairshot_policy_failures 1.0" in metrics
    assert 'fairshot_request_seconds_count{route="recommend",status="200"}' in metrics
    assert swap(server, policy.base) != before["policy"]


def test_schemathesis_finds_no_server_error_and_no_undocumented_answer(client, tmp_path):
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{client.base_url}/openapi.json"]
    options = "--checks", checks, "--seed", "0", "--max-examples", "40", "--suppress-health-check", "all"
    done = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout


def test_a_temporal_policy_is_served(server, timed_policy):
    swap(server, timed_policy)
    users = [*timed_policy.state.data.users.ids.head(20), "stranger"]
    answers = [server[0].get("/recommendations", params={"user_id": user}).json() for user in users]
    assert_same_lists(table(answers), timed_policy.recommend(users))


def test_a_history_and_a_filter_give_the_lists_of_recommend(client, policy, shop):
    history = shop.interactions["item_id"][:3].to_list()
    expected = policy.recommend(histories={"ann": history}, filter={"genres": "Crime"})
    query = {"user_id": "ann", "history": [*history, "absent"], "filter": "genres=Crime"}
    answer = client.get("/recommendations", params=query).json()
    assert_same_lists(table([answer]), expected)
    assert (answer["fallback"], answer["unknown_items"]) == (False, 1)
    body = {"user_ids": ["ann"], "history": history, "filter": {"genres": ["Crime"]}}
    assert_same_lists(table(client.post("/recommendations", json=body).json()["lists"]), expected)
    assert client.get("/recommendations?history=absent").json()["fallback"]


def test_what_the_server_does_not_know_is_refused_by_name(client):
    refusals = {
        "exclude": client.get("/recommendations?user_id=1&exclude=5"),
        "colour": client.get("/recommendations?user_id=1&filter=colour=red"),
        "query.k": client.post("/recommendations?k=3", json={"user_ids": [1]}),
        "user_ids.0": client.post("/recommendations", json={"user_ids": [True]}),
    }
    for name, answer in refusals.items():
        assert (answer.status_code, name in answer.json()["detail"]) == (422, True)


def test_the_cap_on_providers_holds(server, shop):
    swap(
        server, fairshot.fit(shop.interactions, items=shop.items, provider="author", max_per_provider=1, method="none")
    )
    lists = table([server[0].get(f"/recommendations?user_id={user}").json() for user in ("reader-00001", "stranger")])
    assert lists.join(shop.items, on="item_id").select("user_id", "author").n_unique() == lists.height == 40
