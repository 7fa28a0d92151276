"""What `/metrics` shows. No label comes from a request or from the user's data."""

import threading
import time
from collections.abc import Iterator, Sequence

from prometheus_client import CollectorRegistry, Histogram
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fairshot.integrations.live_policy import LivePolicy, UserList
from fairshot.policy.serving.arms import CONTROL, FAIR

_BUCKETS = 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5


class ServedMeter(Collector):
    """Counts the lists, and reports on them and on the policy."""

    def __init__(self, live: LivePolicy) -> None:
        self._live = live
        self._lock = threading.Lock()
        self._fallbacks = 0
        self._lists, self._slots, self._new_slots = ({CONTROL: 0, FAIR: 0} for _ in range(3))

    def count(self, lists: Sequence[UserList]) -> None:
        with self._lock:
            for one in lists:
                self._fallbacks += one.fallback
                self._lists[one.arm] += 1
                self._slots[one.arm] += len(one.columns)
                self._new_slots[one.arm] += one.new_slots

    def collect(self) -> Iterator[Metric]:
        with self._lock:
            metrics = list(self._of_lists())
        yield from metrics
        live = self._live
        for name, meaning, value in (
            ("policy_swaps", "Policies taken up since the start.", live.swaps),
            ("policy_failures", "Updates that would not load.", live.failures),
            ("policy_age_seconds", "Since the serving policy was saved.", time.time() - live.saved_at),
            ("pool_items", "Items in the pool.", len(live.snapshot.items)),
            ("pool_new_items", "New items in the pool.", live.snapshot.new_items),
            ("planned_control_share", "The share of users who get the base lists.", (live.control or 0) / 100),
        ):
            yield GaugeMetricFamily(f"fairshot_{name}", meaning, value)

    def _of_lists(self) -> Iterator[Metric]:
        total = sum(self._lists.values())
        lists = CounterMetricFamily("fairshot_lists", "Lists served.", labels=["fallback"])
        lists.add_metric(["false"], total - self._fallbacks)
        lists.add_metric(["true"], self._fallbacks)
        yield lists
        yield GaugeMetricFamily("fairshot_fallback_share", "Of the lists served.", _share(self._fallbacks, total))
        for name, meaning, counts in (
            ("arm_lists", "Lists served.", self._lists),
            ("slots", "Slots served.", self._slots),
            ("new_item_slots", "Slots served that held a new item.", self._new_slots),
        ):
            counter = CounterMetricFamily(f"fairshot_{name}", meaning, labels=["arm"])
            for arm, count in counts.items():
                counter.add_metric([arm], count)
            yield counter
        shares = GaugeMetricFamily("fairshot_new_item_slot_share", "Of the slots served.", labels=["arm"])
        for arm, slots in self._slots.items():
            shares.add_metric([arm], _share(self._new_slots[arm], slots))
        yield shares


def _share(part: int, total: int) -> float:
    return part / total if total else float("nan")


class RequestMeter:
    """Counts and times each request."""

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

        async def noted(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            return await self._app(scope, receive, noted)
        finally:
            # The route's own name, never the path asked for, so that callers cannot make up labels.
            route = getattr(scope.get("route"), "name", "other")
            self._seconds.labels(route, status).observe(time.perf_counter() - start)
