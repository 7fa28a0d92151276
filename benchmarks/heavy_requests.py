"""Single requests beside heavy ones, on a server of its own on loopback: python benchmarks/heavy_requests.py [POLICY]

A single request is due every 10 ms and is timed from then, so that a stall counts against every request that it delays.
"""

import http.client
import json
import re
import shutil
import socket
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
from generated import generate

import fairshot
from fairshot.integrations import api

USERS, SECONDS, PERIOD, ROLLBACKS = 100_000, 5, 0.01, 10
type Load = Callable[[int], list[str]]


def posted(fields: object) -> bytes:
    body = json.dumps(fields, separators=(",", ":")).encode()
    head = "POST /recommendations HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n"
    return f"{head}content-length: {len(body)}\r\nconnection: close\r\n\r\n".encode() + body


def status_of(connection: socket.socket) -> str:
    status = ""
    with suppress(ConnectionError), connection.makefile("rb") as answer:
        status = answer.readline()[9:12].decode()
        answer.read()
    return status or "closed"


def send(request: bytes, port: int) -> str:
    with socket.create_connection(("127.0.0.1", port)) as connection:
        with suppress(ConnectionError):
            connection.sendall(request)
        return status_of(connection)


def repeated(request: bytes, at_once: int = 1) -> Load:
    def load(port: int) -> list[str]:
        statuses, end = [], time.monotonic() + SECONDS
        with ThreadPoolExecutor(at_once) as pool:
            while time.monotonic() < end:
                statuses += pool.map(partial(send, request), [port] * at_once)
        return statuses

    return load


def unfinished_uploads(port: int) -> list[str]:
    request = posted({"user_ids": ["0"], "candidates": ["x" * 998] * 4000})[:-1000]
    with ExitStack() as stack:
        connections = [stack.enter_context(socket.create_connection(("127.0.0.1", port))) for _ in range(100)]
        for connection in connections:
            with suppress(ConnectionError):
                connection.sendall(request)
        return [status_of(connection) for connection in connections]


def loads() -> Iterator[tuple[str, Load]]:
    pairs = [{"user_id": 1, "item_id": item} for item in range(api.MOST_IDS)]
    ordinary = {"user_ids": list(range(api.MOST_USERS)), "k": 100}
    yield "Nothing", lambda _: time.sleep(SECONDS) or []
    yield "A 64 MiB header", repeated(b"GET /health HTTP/1.1\r\nhost: localhost\r\nx: " + b"x" * 2**26 + b"\r\n\r\n")
    yield (
        "One user 1,000 times, 10,000 exclusions",
        repeated(posted({"user_ids": [1] * 1000, "exclude": pairs[:10_000]})),
    )
    yield "16 batches of 1,000 users at once, k = 100", repeated(posted(ordinary), 16)
    yield "300 KB of invalid exclusions", repeated(posted({"user_ids": [1], "exclude": [{}] * api.MOST_IDS}))
    yield "100 uploads that never finish", unfinished_uploads
    yield (
        "Every limit at once",
        repeated(posted(ordinary | {"exclude": pairs, "candidates": list(range(api.MOST_IDS))})),
    )
    yield "300,000 unknown keys", repeated(posted(dict.fromkeys(map(str, range(300_000)), 0)))


def rollbacks(folder: Path, successor: Path, port: int) -> list[str]:
    """Each is the real command, and follows a save that the server has taken up."""

    def swapped_by(*arguments: object) -> str:
        before = version()
        subprocess.run([sys.executable, *map(str, arguments)], check=True)
        while version() == before:
            time.sleep(0.05)
        return "swap"

    def version() -> str:
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request("GET", "/health")
        return json.load(connection.getresponse())["policy"]

    save = "-c", "import fairshot, sys; fairshot.load(sys.argv[1]).save(sys.argv[2])", successor, folder
    return [swapped_by(*step) for step in [save, ("-m", "fairshot", "rollback", folder, "--quiet")] * ROLLBACKS]


def beside(load: Load, port: int, server: psutil.Process) -> str:
    connection = http.client.HTTPConnection("127.0.0.1", port)
    waits, failed, peak = [], 0, 0
    with ThreadPoolExecutor(1) as pool:
        heavy = pool.submit(load, port)
        due = time.perf_counter()
        while not heavy.done():
            connection.request("GET", f"/recommendations?user_id={len(waits) % USERS}")
            answer = connection.getresponse()
            failed += answer.status != 200 or not json.load(answer)["items"]
            waits.append(1000 * (time.perf_counter() - due))
            peak = max(peak, server.memory_info().rss)
            time.sleep(max(0, (due := due + PERIOD) - time.perf_counter()))
    time.sleep(1)
    median, high = np.quantile(waits, [0.5, 0.99])
    times = f"{len(waits):,} | {failed} | {median:.1f} | {high:.0f} | {max(waits):.0f}"
    return f"{dict(Counter(heavy.result()))} | {times} | {peak / 1e6:.0f} | {server.memory_info().rss / 1e6:.0f}"


def main() -> None:
    with TemporaryDirectory() as scratch:
        folder, successor = Path(scratch, "policy"), Path(scratch, "successor")
        if len(sys.argv) > 1:
            shutil.copytree(sys.argv[1], folder)
        else:
            generate(Path(scratch), USERS, 6000, 3000, 4_000_000)
            tables = Path(scratch, "interactions.parquet"), Path(scratch, "items.parquet")
            fairshot.fit(tables[0], items=tables[1], pool="new", k=10).save(folder)
        fairshot.load(folder).base.save(successor)
        command = [sys.executable, "-m", "fairshot", "serve", folder, "--port", "0", "--control", "10"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                port = int(re.search(r":(\d+)/", process.stdout.readline())[1])
                send(posted({"user_ids": [0]}), port)
                print("| Beside | Its answers | Singles | Failed | Median ms | 99% | Longest | Peak MB | MB after |")
                for name, load in [*loads(), ("Ten rollbacks", partial(rollbacks, folder, successor))]:
                    print(f"| {name} | {beside(load, port, psutil.Process(process.pid))} |", flush=True)
            finally:
                process.terminate()


if __name__ == "__main__":
    main()
