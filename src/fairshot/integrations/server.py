"""The HTTP server. It only ever reads the policy."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Any

from fastapi import FastAPI, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from pydantic_core import to_json

from fairshot import __version__
from fairshot.errors import FairshotError
from fairshot.integrations import api
from fairshot.integrations.http.batches import Batches
from fairshot.integrations.http.hosts import KnownHosts, host_patterns
from fairshot.integrations.http.meters import RequestMeter, ServedMeter
from fairshot.integrations.live_policy import LivePolicy
from fairshot.io.reader import Location
from fairshot.policy.serving.parts import parse_filter
from fairshot.ranking import workers

LOOPBACK = "127.0.0.1", "localhost", "[::1]"
_STATUSES = 400, 408, 413, 422, 431, 503
_REFUSALS: dict[int | str, dict[str, Any]] = {status: {"model": api.Refusal} for status in _STATUSES}


class _Queue:
    """Ranks the requests that arrive in one turn of the event loop together, which costs little more than one does."""

    def __init__(self, live: LivePolicy, meter: ServedMeter) -> None:
        self._live = live
        self._meter = meter
        self._waiting = list[tuple[str, int | None, asyncio.Future[bytes]]]()

    def answer(self, user_id: str, k: int | None) -> asyncio.Future[bytes]:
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
            lists = snapshot.lists(user_ids, [k or snapshot.k for k in lengths])
            self._meter.count(lists)
            for future, one in zip(futures, lists, strict=True):
                if not future.done():
                    future.set_result(snapshot.as_json(one))
        except Exception as error:  # Else those requests would wait for ever.
            for future in futures:
                if not future.done():
                    future.set_exception(error)


def _json(content: bytes, status: int = 200) -> Response:
    return Response(content, status, media_type="application/json")


def create_app(
    policy: Location, *, hosts: Sequence[str] = LOOPBACK, control: float | None = None, poll_seconds: float = 0.5
) -> FastAPI:
    """The application, for any ASGI server. It answers to `hosts` alone, which keeps DNS rebinding out."""
    patterns = host_patterns(hosts)
    live = LivePolicy(Path(policy), control)
    registry = CollectorRegistry()
    registry.register(meter := ServedMeter(live))
    queue = _Queue(live, meter)
    batches = Batches(live, meter)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with workers.serial_blas, live.watching(poll_seconds):
            yield

    # The documentation pages would load scripts from elsewhere.
    app = FastAPI(title="fairshot", version=__version__, lifespan=lifespan, docs_url=None, redoc_url=None)
    app.add_middleware(KnownHosts, allowed_hosts=patterns)
    app.add_middleware(RequestMeter, registry=registry)

    @app.exception_handler(RequestValidationError)
    async def refuse(_: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        return _json(to_json({"detail": api.refusal_text(first["loc"], first["msg"])}), 422)

    @app.get("/recommendations", response_model=api.Recommendations, responses=_REFUSALS)
    async def recommend(request: Request, query: Annotated[api.Query, Query()]) -> Response:
        """One user's list. With a history of one item and no user, it is a shelf of similar items."""
        if query.user_id is None and not query.history:
            raise HTTPException(422, "query.user_id: Give a user_id, a history or both")
        if query.user_id and not query.history and not query.filter:
            return _json(await queue.answer(query.user_id, query.k))
        try:
            wanted = parse_filter(query.filter)
        except FairshotError as error:
            raise HTTPException(422, f"filter: {error}") from None
        batch = api.BatchRequest.model_construct(
            user_ids=[query.user_id or ""], k=query.k, history=query.history, filter=wanted, exclude=[]
        )
        return _json(await batches.run(batch, request, b"".join))

    @app.post(
        "/recommendations", response_model=api.BatchAnswer, responses=_REFUSALS, openapi_extra=api.batch_description()
    )
    async def recommend_batch(request: Request) -> Response:
        """Several users' lists, in the order asked for, among any candidates and less any exclusions."""
        for name in request.query_params:
            raise HTTPException(422, api.refusal_text(("query", name), "A batch takes its options in the body"))
        return _json(await batches.answer(request))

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
