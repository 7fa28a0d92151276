"""Batch requests. They are parsed and ranked off the event loop, and the large ones one at a time.

Python has one lock for all threads, so no step here may be one long call into C that holds it.
"""

import asyncio
import json
import json.scanner
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any

from fastapi import HTTPException, Request
from pydantic import ValidationError
from starlette.requests import ClientDisconnect

from fairshot.arrays import Ints
from fairshot.errors import FairshotError
from fairshot.integrations import api
from fairshot.integrations.http.memory import release_memory
from fairshot.integrations.http.meters import ServedMeter
from fairshot.integrations.live_policy import LivePolicy, LoadedPolicy

_SMALL_BODY = 2**15
_SMALL_ROWS = 1000
_MOST_KEYS = 32
_MOST_VALUES = api.MOST_USERS + 4 * api.MOST_IDS  # No sound batch has more commas and square brackets.


def _busy() -> HTTPException:
    return HTTPException(503, "Too many large requests are waiting. Try again.", {"Retry-After": "1"})


class _Lane:
    """A thread, and the requests that wait for it."""

    def __init__(self, most_waiting: int, when_idle: Callable[[], None] | None = None) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._most_waiting = most_waiting
        self._when_idle = when_idle
        self._waiting = 0

    async def run(self, work: Callable[[], bytes], request: Request) -> bytes:
        if self._waiting >= self._most_waiting:
            raise _busy()
        self._waiting += 1
        job = self._thread.submit(_caught, work)
        gone: asyncio.Future[Any] = asyncio.ensure_future(_gone(request))
        try:
            done = asyncio.wrap_future(job)
            await asyncio.wait([done, gone], timeout=api.LONGEST_QUEUE_WAIT, return_when=asyncio.FIRST_COMPLETED)
            if job.cancel():
                raise _busy()
            answer = await done
        finally:
            gone.cancel()
            self._waiting -= 1
            if self._when_idle and not self._waiting:
                self._thread.submit(self._when_idle)
        if isinstance(answer, tuple):
            raise HTTPException(*answer)
        return answer


async def _gone(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass


def _caught(work: Callable[[], bytes]) -> bytes | tuple[int, str]:
    """A refusal's traceback would keep the parsed request in memory until the next full garbage collection."""
    try:
        return work()
    except HTTPException as error:
        return error.status_code, error.detail


class Batches:
    """A small batch, such as one user among some candidates, never waits for a large one."""

    def __init__(self, live: LivePolicy, meter: ServedMeter) -> None:
        self._live = live
        self._meter = meter
        self._small = _Lane(api.MOST_WAITING_SMALL)
        self._large = _Lane(api.MOST_WAITING_LARGE, release_memory)
        self._held = 0

    async def answer(self, request: Request) -> bytes:
        """The JSON of a `BatchAnswer`."""
        async with self._body(request) as body:
            if "json" not in request.headers.get("content-type", ""):
                raise HTTPException(422, "body: Send JSON, with the header Content-Type: application/json")
            if len(body) > _SMALL_BODY:
                return await self._large.run(lambda: _as_batch(self._lists(_parse(body))), request)
            return await self.run(_parse(body), request, _as_batch)

    async def run(self, batch: api.BatchRequest, request: Request, shape: Callable[[list[bytes]], bytes]) -> bytes:
        """Answer a request with a small body. One that needs prices, or the first with a history, is a large one."""
        snapshot = self._live.snapshot
        small = len(batch.user_ids) * (batch.k or snapshot.k) <= _SMALL_ROWS
        small &= not (batch.reprice and snapshot.must_price(_columns(snapshot, batch)))
        small &= not batch.history or snapshot.has_seen_a_history
        return await (self._small if small else self._large).run(lambda: shape(self._lists(batch)), request)

    @asynccontextmanager
    async def _body(self, request: Request) -> AsyncIterator[bytearray]:
        """All the large bodies that are arriving or waiting share one allowance."""
        body = bytearray()
        charged = 0
        try:
            stated = int(request.headers.get("content-length", 0))
            async for chunk in request.stream():
                if max(stated, size := len(body) + len(chunk)) > api.LONGEST_BODY:
                    raise HTTPException(413, f"A request may have {api.LONGEST_BODY:,} bytes at most.")
                if size > _SMALL_BODY:
                    if self._held - charged + size > api.MOST_BODY_BYTES:
                        raise _busy()
                    self._held += size - charged
                    charged = size
                body += chunk
            yield body
        except ClientDisconnect:
            raise HTTPException(408, "The request did not arrive whole.") from None
        finally:
            self._held -= charged
            body.clear()

    def _lists(self, batch: api.BatchRequest) -> list[bytes]:
        snapshot = self._live.snapshot
        if len(batch.user_ids) * (k := batch.k or snapshot.k) > api.MOST_ROWS:
            raise HTTPException(413, f"Users times k may be {api.MOST_ROWS:,} at most.")
        columns = _columns(snapshot, batch)
        if batch.reprice:
            snapshot, columns = snapshot.priced(columns)
        excluded = [(str(pair["user_id"]), str(pair["item_id"])) for pair in batch.exclude]
        lists = snapshot.lists(
            list(map(str, batch.user_ids)), [k] * len(batch.user_ids), columns, excluded, list(map(str, batch.history))
        )
        self._meter.count(lists)
        return [snapshot.as_json(one) for one in lists]


def _as_batch(lists: list[bytes]) -> bytes:
    return b'{"lists":[%b]}' % b",".join(lists)


def _columns(snapshot: LoadedPolicy, batch: api.BatchRequest) -> Ints | None:
    try:
        return snapshot.columns(None if batch.candidates is None else map(str, batch.candidates), batch.filter)
    except FairshotError as error:
        raise HTTPException(422, f"filter: {error}") from None


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Validation would make an error for each unknown key."""
    if len(pairs) > _MOST_KEYS:
        raise HTTPException(422, "body: An object has keys that are not known")
    return dict(pairs)


def _parse(body: bytearray) -> api.BatchRequest:
    if body.count(b",") + body.count(b"[") > _MOST_VALUES:
        raise HTTPException(413, f"A batch may have {api.MOST_IDS:,} candidates and as many exclusions at most.")
    decoder = json.JSONDecoder(object_pairs_hook=_object)
    if len(body) > _SMALL_BODY:  # The scanner that is written in Python lets other threads run.
        decoder.scan_once = json.scanner.py_make_scanner(decoder)  # type: ignore[attr-defined]
    try:
        fields = decoder.decode(body.decode("utf-8-sig"))
    except ValueError, RecursionError:
        raise HTTPException(422, "body: It is not JSON") from None
    try:
        return api.BatchRequest.model_validate(fields)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        raise HTTPException(422, api.refusal_text(("body", *first["loc"]), first["msg"])) from None
