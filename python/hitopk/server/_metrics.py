"""Prometheus metrics. No label's value comes from a request."""

import os
from functools import cache
from time import perf_counter

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hitopk.server._messages import Choice

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
"""The variable that names the folder in which workers pool their counts."""
_BUCKETS = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 5)


class Metrics:
    """One application's counts, apart from those of any that it is mounted in."""

    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        requests = Counter("hitopk_requests", "Requests.", ["route", "code"], registry=registry)
        seconds = Histogram(
            "hitopk_request_seconds", "Latency.", ["route"], buckets=_BUCKETS, registry=registry
        )
        rows = Counter("hitopk_rows", "Rows, by decision.", ["status"], registry=registry)
        self._picks = Counter(
            "hitopk_picks", "Picks, by whether they were shown.", ["shown"], registry=registry
        )
        self.requests, self.rows = cache(requests.labels), cache(rows.labels)
        self.seconds = cache(seconds.labels)
        for shown in ("yes", "no", "unreported"):  # A share needs its zeros too.
            self._picks.labels(shown)

    def count_pick(self, choice: Choice) -> None:
        """Count a new pick, by whether its label was on the screen."""
        if choice.shown is None:
            self._picks.labels("unreported").inc()
        else:
            self._picks.labels("yes" if str(choice.label) in map(str, choice.shown) else "no").inc()

    def text(self) -> bytes:
        """Return the counts of all workers, in Prometheus's format."""
        if SHARED_FOLDER not in os.environ:
            return generate_latest(self._registry)
        pooled = CollectorRegistry()
        MultiProcessCollector(pooled)  # type: ignore[no-untyped-call]
        return generate_latest(pooled)


class Timing:
    """Middleware that counts and times requests."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start, code, mount = perf_counter(), 500, scope.get("route")

        async def noting_code(message: Message) -> None:
            nonlocal code
            code = message.get("status", code)
            await send(message)

        try:
            await self._app(scope, receive, noting_code)
        finally:
            route = "other" if scope.get("route") is mount else scope["route"].path
            self._metrics.requests(route, code).inc()
            self._metrics.seconds(route).observe(perf_counter() - start)
