"""The HTTP server. It only ever reads the policy."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from fastapi import FastAPI, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from pydantic_core import to_json
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fairshot import __version__
from fairshot.integrations import api
from fairshot.integrations.live_policy import LivePolicy
from fairshot.io.reader import Location
from fairshot.ranking import workers

LOOPBACK = "127.0.0.1", "localhost", "[::1]"
_BUCKETS = 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5
_REFUSALS: dict[int | str, dict[str, Any]] = {status: {"model": api.Refusal} for status in (400, 413, 422)}


class _Queue:
    """Ranks the requests that arrive in one turn of the event loop together, which costs little more than one does."""

    def __init__(self, live: LivePolicy) -> None:
        self._live = live
        self._waiting = list[tuple[str, int | None, asyncio.Future[dict[str, Any]]]]()

    def answer(self, user_id: str, k: int | None) -> asyncio.Future[dict[str, Any]]:
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._rank)
        self._waiting.append((user_id, k, loop.create_future()))
        return self._waiting[-1][2]

    def _rank(self) -> None:
        user_ids, lengths, futures = zip(*self._waiting, strict=True)
        snapshot = self._live.snapshot
        self._waiting = []
        try:
            answers = snapshot.answers(user_ids, [k or snapshot.k for k in lengths])
            for future, answer in zip(futures, answers, strict=True):
                if not future.done():
                    future.set_result(answer)
        except Exception as error:  # Else those requests would wait for ever.
            for future in futures:
                if not future.done():
                    future.set_exception(error)


class _Meter:
    """Counts and times each request, and stops reading a body at the limit."""

    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self._app = app
        self._seconds = Histogram(
            "fairshot_request_seconds", "Time to answer.", ["route", "status"], registry=registry, buckets=_BUCKETS
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start = time.perf_counter()
        status = 500
        size = 0

        async def limited() -> Message:
            nonlocal size
            message = await receive()
            if (size := size + len(message.get("body", b""))) > api.LONGEST_BODY:
                raise HTTPException(413, f"A request may have {api.LONGEST_BODY:,} bytes at most.")
            return message

        async def noted(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            return await self._app(scope, limited, noted)
        finally:
            # The route's own name, never the path asked for, so that callers cannot make up labels.
            route = getattr(scope.get("route"), "name", "other")
            self._seconds.labels(route, status).observe(time.perf_counter() - start)


def _json(content: object, status: int = 200) -> Response:
    return Response(to_json(content), status, media_type="application/json")


def create_app(policy: Location, *, hosts: Sequence[str] = LOOPBACK, poll_seconds: float = 0.5) -> FastAPI:
    """The application, for any ASGI server. It answers to `hosts` alone, which keeps DNS rebinding out."""
    live = LivePolicy(Path(policy))
    registry = CollectorRegistry()
    queue = _Queue(live)
    lists = Counter("fairshot_lists", "Lists served.", ["fallback"], registry=registry)
    own_lists = lists.labels("false")
    fallback_lists = lists.labels("true")
    gauge = partial(Gauge, registry=registry)
    gauge("fairshot_policy_swaps", "Policies taken up since the start.").set_function(lambda: live.swaps)
    gauge("fairshot_policy_failures", "Updates that would not load.").set_function(lambda: live.failures)
    gauge("fairshot_pool_items", "Items in the pool.").set_function(lambda: len(live.snapshot.items))

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with workers.serial_blas, live.watching(poll_seconds):
            yield

    # The documentation pages would load scripts from elsewhere.
    app = FastAPI(title="fairshot", version=__version__, lifespan=lifespan, docs_url=None, redoc_url=None)
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=hosts)
    app.add_middleware(_Meter, registry=registry)

    @app.exception_handler(RequestValidationError)
    async def refuse(_: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        where = ".".join(ascii(part).strip("'")[:50] for part in first["loc"])
        return _json({"detail": f"{where}: {first['msg']}"}, 422)

    @app.get("/recommendations", response_model=api.Recommendations, responses=_REFUSALS)
    async def recommend(
        user_id: Annotated[str, Query(min_length=1, max_length=api.LONGEST_ID)],
        k: Annotated[int | None, Query(ge=1, le=api.MOST_K, description="The policy's by default.")] = None,
    ) -> Response:
        """One user's list."""
        answer = await queue.answer(user_id, k)
        (fallback_lists if answer["fallback"] else own_lists).inc()
        return _json(answer)

    @app.post("/recommendations", response_model=api.BatchAnswer, responses=_REFUSALS)
    def recommend_batch(request: api.BatchRequest) -> Response:
        """Several users' lists, in the order asked for, among any candidates and less any exclusions."""
        snapshot = live.snapshot
        user_ids = list(map(str, request.user_ids))
        if len(user_ids) * (k := request.k or snapshot.k) > api.MOST_ROWS:
            raise HTTPException(413, f"Users times k may be {api.MOST_ROWS:,} at most.")
        candidates = None if request.candidates is None else map(str, request.candidates)
        excluded = [(str(one.user_id), str(one.item_id)) for one in request.exclude]
        answers = snapshot.answers(user_ids, [k] * len(user_ids), candidates, excluded)
        fallbacks = sum(answer["fallback"] for answer in answers)
        fallback_lists.inc(fallbacks)
        own_lists.inc(len(answers) - fallbacks)
        return _json({"lists": answers})

    @app.get("/health")
    async def health() -> api.Health:
        """Which policy is serving."""
        snapshot = live.snapshot
        return api.Health(
            status="stale" if live.stale else "ok",
            policy=snapshot.version,
            users=len(snapshot.users),
            items=len(snapshot.items),
        )

    @app.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
    async def metrics() -> Response:
        """In Prometheus's text format."""
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    return app
