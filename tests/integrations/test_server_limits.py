"""Arms, metrics, hosts and limits, on a server in this process, whose limits a test can lower."""

import os
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import polars as pl
import pytest
import uvicorn
from prometheus_client.parser import text_string_to_metric_families
from reference import assert_same_lists

import fairshot
from fairshot import FairshotError
from fairshot.integrations import api
from fairshot.integrations.http.connections import LimitedConnection
from fairshot.integrations.http.hosts import host_patterns
from fairshot.integrations.live_policy import LoadedPolicy
from fairshot.integrations.server import LOOPBACK, create_app

GET = b"GET /health HTTP/1.1\r\nhost: localhost\r\n"
POST = b"POST /recommendations HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n"
LARGE = {"user_ids": ["u"], "candidates": ["x" * 100] * 500}


@pytest.fixture(scope="module")
def mixed(shop):
    """Its lists hold both new and warm items."""
    return fairshot.fit(shop.interactions, items=shop.items, k=10, max_loss=10, salt="june", model="knn")


@pytest.fixture(scope="module")
def client(mixed, tmp_path_factory):
    mixed.save(folder := tmp_path_factory.mktemp("served"))
    os.utime(folder / "manifest.json", (0, time.time() - 86400))
    app = create_app(folder, hosts=[*LOOPBACK, "Shop.example:8443", "*.cdn.example"], control=30)
    server = uvicorn.Server(uvicorn.Config(app, http=LimitedConnection, ws="none", log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        (thread := threading.Thread(target=server.run, args=([listener],), daemon=True)).start()
        with httpx.Client(base_url=f"http://127.0.0.1:{listener.getsockname()[1]}", trust_env=False, timeout=60) as one:
            yield one
        server.should_exit = True
        thread.join()


def connect(client):
    return socket.create_connection(("127.0.0.1", client.base_url.port), timeout=60)


def status_for(request, client):
    with connect(client) as connection:
        connection.sendall(request)
        return connection.recv(100)[9:12].decode()


def metrics(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return {(one.name.removeprefix("fairshot_"), *one.labels.values()): one.value for one in samples}


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_arms_and_metrics_are_those_of_recommend(client, mixed):
    before = metrics(client)
    users = [*mixed.state.data.users.ids.head(38), "stranger", "visitor"]
    answers = [client.get("/recommendations", params={"user_id": user}).json() for user in users[::2]]
    answers += client.post("/recommendations", json={"user_ids": users[1::2]}).json()["lists"]
    served = pl.DataFrame({"user_id": one["user_id"], **entry} for one in answers for entry in one["items"])
    expected = mixed.recommend(users, control=30)
    assert_same_lists(served, expected)
    assert {one["user_id"]: one["arm"] for one in answers} == dict(expected.select("user_id", "arm").rows())
    after = metrics(client)
    new = mixed.state.pool.ids.filter(mixed.state.job.pool.new).to_list()
    assert 0 < expected["item_id"].is_in(new).mean() < 1
    for arm in "control", "fair":
        rows = expected.filter(arm=arm)
        counted = [
            after[name, arm] - before[name, arm] for name in ("arm_lists_total", "slots_total", "new_item_slots_total")
        ]
        assert counted == [len(rows) / 10, len(rows), rows["item_id"].is_in(new).sum()]
        assert after["new_item_slot_share", arm] == after["new_item_slots_total", arm] / after["slots_total", arm]
    fallbacks, own = after["lists_total", "true"], after["lists_total", "false"]
    assert (fallbacks - before["lists_total", "true"], after["fallback_share",]) == (2, fallbacks / (fallbacks + own))
    assert 86400 <= after["policy_age_seconds",] < 2 * 86400
    assert after["planned_control_share",] == 0.3


def test_a_user_who_is_named_many_times_gets_the_same_filtered_list_each_time(client, mixed):
    user = mixed.state.data.users.ids[0]
    exclude = mixed.recommend([user], control=30).select("user_id", "item_id")
    request = {"user_ids": [user, "other", f" {user}"] * 300, "exclude": exclude.to_dicts() * 200}
    lists = client.post("/recommendations", json=request).json()["lists"]
    assert [one["user_id"] for one in lists] == request["user_ids"]
    expected = mixed.recommend([user], control=30, exclude=exclude)["item_id"].to_list()
    assert all([entry["item_id"] for entry in one["items"]] == expected for one in lists[::3] + lists[2::3])


@pytest.mark.parametrize(
    ("host", "path", "status"),
    [
        ("shop.example:8443", "/recommendations?user_id=u", 200),
        ("shop.example", "/recommendations?user_id=u", 200),
        ("a.cdn.example:80", "/recommendations?user_id=u", 200),
        ("192.0.2.7:8000", "/health", 200),
        ("[2001:db8::1]:8000", "/metrics", 200),
        ("192.0.2.7:8000", "/recommendations?user_id=u", 400),
        ("192.0.2.7.elsewhere.example", "/health", 400),
    ],
)
def test_hosts(host, path, status, client):
    assert client.get(path, headers={"host": host}).status_code == status


def test_host_names_are_read_as_people_write_them():
    assert host_patterns(["https://A.example/", "::1", "[::1]:80", "*"]) == ["a.example", "[::1]", "[::1]", "*"]
    with pytest.raises(FairshotError, match="--allow-host takes a name"):
        host_patterns(["shop.*"])


@pytest.mark.parametrize(
    ("request_", "status"),
    [
        (GET + b"x: " + b"x" * 60_000 + b"\r\n\r\n", "200"),
        (GET + b"x: " + b"x" * 70_000 + b"\r\n\r\n", "431"),
        (GET + b"x: " + b"x" * 2**23, "431"),
        (GET + b"x: y\r\n" * 20_000, "431"),
        (POST + b"transfer-encoding: chunked\r\n\r\n0\r\nx: " + b"x" * 100_000, "431"),
        (POST + b"transfer-encoding: chunked\r\n\r\n500000\r\n" + b" " * 5 * 2**20, "413"),
    ],
    ids=["long", "too long", "far too long", "too many", "trailer", "chunked"],
)
def test_the_limits_on_size(request_, status, client):
    assert status_for(request_, client) == status


@pytest.mark.parametrize(("start", "status"), [(b"", ""), (GET, "408"), (POST + b"content-length: 9\r\n\r\n{", "408")])
def test_a_request_that_never_finishes_is_given_up(start, status, client, monkeypatch):
    monkeypatch.setattr(api, "LONGEST_WAIT", 0.3)
    assert status_for(start, client) == status


def test_a_connection_in_use_outlasts_the_limits_on_one_request(client, monkeypatch):
    monkeypatch.setattr(api, "LONGEST_WAIT", 0.2)
    with connect(client) as connection:
        for _ in range(3):
            connection.sendall(GET + b"x: " + b"x" * 30_000 + b"\r\n\r\n")
            answer = b""
            while not answer.endswith(b"}"):
                answer += connection.recv(1000) or b"closed}"
            assert answer.startswith(b"HTTP/1.1 200")
            time.sleep(0.15)


def test_unfinished_uploads_share_an_allowance_which_comes_back(client, monkeypatch):
    monkeypatch.setattr(api, "MOST_BODY_BYTES", 200_000)
    with ExitStack() as uploads:

        def refused_beside_an_upload():
            """Whichever of the two arrives second is refused, so this may take another try."""
            uploads.enter_context(connect(client)).sendall(POST + b"content-length: 999999\r\n\r\n" + b" " * 190_000)
            time.sleep(0.05)
            return client.post("/recommendations", json=LARGE).status_code == 503

        until(refused_beside_an_upload)
        assert client.post("/recommendations", json={"user_ids": ["u"]}).status_code == 200
    until(lambda: client.post("/recommendations", json=LARGE).status_code == 200)


def test_small_requests_pass_a_large_batch_and_another_does_not_wait_for_ever(client, monkeypatch):
    started, finish, real = threading.Event(), threading.Event(), LoadedPolicy.lists

    def held_up(self, user_ids, *arguments):
        if len(user_ids) > 100:
            started.set()
            finish.wait(60)
        return real(self, user_ids, *arguments)

    monkeypatch.setattr(LoadedPolicy, "lists", held_up)
    monkeypatch.setattr(api, "LONGEST_QUEUE_WAIT", 0.5)
    with ThreadPoolExecutor(1) as pool:
        large = pool.submit(client.post, "/recommendations", json={"user_ids": ["u"] * 1000})
        try:
            assert started.wait(60)
            assert client.get("/recommendations?user_id=u").status_code == 200
            assert client.post("/recommendations", json={"user_ids": ["u"]}).status_code == 200
            refused = client.post("/recommendations", json=LARGE)
            assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
        finally:
            finish.set()
    assert len(large.result().json()["lists"]) == 1000
