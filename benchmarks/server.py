"""The server under load on loopback, against an empty route: python benchmarks/server.py

It needs wrk. The load comes from this machine too, so on two cores the server has one.
"""

import json
import multiprocessing
import re
import socket
import subprocess
import threading
import time
import urllib.request
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from generated import generate

import fairshot
from fairshot.integrations.server import create_app
from fairshot.integrations.serving import run
from fairshot.policy.saving import storage

USERS, SECONDS, TURNS, CONNECTIONS, SWAPS = 100_000, 3, 5, 32, 10
ROUTES = "empty", "recommendations"
SCRIPT = (
    f'request = function() return wrk.format("GET", wrk.path .. "?k=10&user_id=" .. math.random(0, {USERS - 1})) end'
)
fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open


def serve(folder: Path, listener: socket.socket) -> None:
    app = create_app(folder)

    @app.get("/empty")
    async def empty() -> dict[str, str]:
        return {}

    run(app, listener)


def load(address: str, script: Path, seconds: int, connections: int = CONNECTIONS) -> tuple[int, str]:
    """Requests a second, and a line to print."""
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}", "--timeout", "10", "--latency", "-s", script, address]
    output = subprocess.check_output(command, text=True)
    found = [re.search(pattern, output)[1] for pattern in (r"Requests/sec:\s+(\d+)", r" 50%\s+(\S+)", r" 99%\s+(\S+)")]
    failures = re.findall(r"Non-2xx.*|Socket errors.*", output)
    if failures:
        print("FAILED:", *failures, flush=True)
    return int(found[0]), "{} a second | median {} | 99% {}".format(*found)


def under_swaps(address: str, script: Path, folder: Path, policies: list[fairshot.Policy]) -> None:
    """Swap back and forth under load, and check batches of answers against the policy that they name."""
    users, expected, answers, going = list(range(0, USERS, USERS // 20)), {}, [], True
    lists = [policy.recommend(users, k=10)["item_id"].cast(str).to_list() for policy in policies]
    body = json.dumps({"user_ids": sorted(map(str, users)), "k": 10}).encode()
    request = urllib.request.Request(f"{address}/recommendations", body, {"content-type": "application/json"})

    def press() -> None:
        while going:
            print("| during swaps |", load(f"{address}/recommendations", script, 20)[1], "|", flush=True)

    pressing = threading.Thread(target=press)
    pressing.start()
    for swap in range(SWAPS + 1):
        policies[swap % 2].save(folder)
        expected[version := storage.load(folder)[1]] = lists[swap % 2]
        while not answers or answers[-1][0]["policy"] != version:
            answers.append(json.load(fetch(request))["lists"])
            time.sleep(0.02)
    going = False
    pressing.join()
    same = [
        np.mean(np.equal([item["item_id"] for one in answer for item in one["items"]], expected[answer[0]["policy"]]))
        for answer in answers
    ]
    between = np.mean(np.equal(*lists))
    print(
        f"{len(same)} batches share at least {min(same):.1%} of entries with the policy they name; "
        f"the two policies share {between:.1%}."
    )


def main() -> None:
    with TemporaryDirectory() as scratch:
        folder, script = Path(scratch), Path(scratch, "users.lua")
        script.write_text(SCRIPT)
        generate(folder, USERS, 6000, 3000, 4_000_000)
        policy = fairshot.fit(folder / "interactions.parquet", items=folder / "items.parquet", pool="new", k=10)
        policy.save(folder / "policy")
        with socket.create_server(("127.0.0.1", 0)) as listener:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            server = multiprocessing.get_context("spawn").Process(
                target=serve, args=(folder / "policy", listener), daemon=True
            )
            server.start()
            address = f"http://127.0.0.1:{listener.getsockname()[1]}"
            fetch(f"{address}/health")
            for connections in (CONNECTIONS, 1):
                # The routes take turns, so that a slow spell of the machine falls on both.
                turns = [
                    [load(f"{address}/{route}", script, SECONDS, connections) for route in ROUTES] for _ in range(TURNS)
                ]
                for route, results in zip(ROUTES, zip(*turns, strict=True), strict=True):
                    print(f"| {route}, {connections} connections |", sorted(results)[TURNS // 2][1], "|", flush=True)
            under_swaps(address, script, folder / "policy", [policy, policy.updated(retire=policy.state.pool.ids[::2])])
            server.terminate()
            server.join()


if __name__ == "__main__":
    main()
