"""The requests. Those that use the store are plain functions, which FastAPI runs in threads."""

import asyncio
from collections.abc import Callable, Coroutine
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request, Response
from fastapi.routing import APIRoute
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic_core import to_json
from starlette.types import Receive, Scope, Send

from hitopk.server import _messages as messages
from hitopk.server._export import write_queue
from hitopk.server._messages import MAX_K, MAX_LABELS, MAX_PICKS, MAX_TEXT, Refusal
from hitopk.server._metrics import Metrics
from hitopk.server._model_file import ModelFile
from hitopk.server._queue import Queue
from hitopk.server._store import Store, add_pick

_INLINE_ROWS = 4
"""So few rows take less time than handing them to a thread would."""
_PAGE_FILES = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
    "/picker.js": ("picker.js", "text/javascript"),
    "/common.js": ("common.js", "text/javascript"),
}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
_NodeIds = Annotated[list[str] | None, Query(max_length=MAX_LABELS)]


class _SuggestRoute(APIRoute):
    """Parses the body in one step. FastAPI's general way takes longer than the prediction."""

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] != "POST":
            return await super().handle(scope, receive, send)
        body = messages.Suggest.model_validate_json(await Request(scope, receive).body())
        await (await self.endpoint(body))(scope, receive, send)


def _json(value: Any) -> Response:
    return Response(to_json(value, inf_nan_mode="null"), media_type="application/json")


def add_suggestions(app: FastAPI, model: ModelFile, metrics: Metrics) -> None:
    """Add the requests that need the model alone."""

    async def suggest(body: messages.Suggest) -> Response:
        """Decide each row, and pick its best k classes."""
        suggester, rows = model.current, body.rows
        if len(rows) * body.k > MAX_PICKS:
            raise Refusal(422, f"rows times k may be at most {MAX_PICKS:,}. Send fewer rows.")
        within = suggester.catalog.scope(body.within, "within")
        exclude = suggester.catalog.scope(body.exclude, "exclude")

        def answer() -> Response:
            records = [suggester.read(row, f"rows[{at}]") for at, row in enumerate(rows)]
            results = suggester.suggest(records, body.k, within, exclude)
            for result in results:
                metrics.rows(result["status"]).inc()
            return _json({"model": suggester.id, "results": results})

        is_quick = len(rows) <= _INLINE_ROWS and suggester.encoder is None
        return answer() if is_quick else await asyncio.to_thread(answer)

    app.router.add_api_route(
        "/suggest",
        suggest,
        methods=["POST"],
        response_model=messages.Suggestions,
        route_class_override=_SuggestRoute,
    )

    @app.get("/suggest", response_model=messages.Columns)
    async def suggest_for_text(
        text: Annotated[str, Query(max_length=MAX_TEXT)],
        k: Annotated[int, Query(ge=1, le=MAX_K)] = 5,
        within: _NodeIds = None,
        exclude: _NodeIds = None,
    ) -> Response:
        """Pick the best k classes at or under any of `within`, and not among `exclude`."""
        suggester = model.current
        scope = suggester.catalog.scope
        query = (text, k, scope(within, "within"), scope(exclude, "exclude"))
        if suggester.encoder is None:
            return _json(suggester.suggest_for_text(*query))
        return _json(await asyncio.to_thread(suggester.suggest_for_text, *query))

    @app.get("/branches", response_model=list[messages.Node])
    async def branches(within: str | None = None) -> Response:
        """List the nodes directly under one, or at the top."""
        catalog = model.current.catalog
        return _json(catalog.children(0 if within is None else catalog.find(within, "within")))

    @app.post("/search", response_model=list[messages.Found])
    async def search(body: messages.Search) -> Response:
        """Find nodes of the whole taxonomy by code or name."""
        return _json(await asyncio.to_thread(model.current.catalog.search, body.text))


def add_picks(app: FastAPI, model: ModelFile, store: Store, metrics: Metrics) -> None:
    """Add the request that records a pick."""

    @app.post("/picks", status_code=201, response_model=messages.Recorded)
    def pick(body: messages.Pick) -> dict[str, Any]:
        """Record a pick, and answer once it is on disk. The same id again adds no row."""
        suggester = model.current
        record = suggester.read(body.row, "row")
        with store.transaction() as connection:
            number = add_pick(connection, suggester, str(body.id), record, body, body.by)
        if number is not None:
            metrics.count_pick(body)
        return {"id": body.id, "added": number is not None}


def add_review(
    app: FastAPI, model: ModelFile, store: Store, queue: Queue, metrics: Metrics
) -> None:
    """Add the requests of the review screen. Each is safe to retry."""

    @app.post("/review/next")
    def next_row(body: messages.Coder) -> dict[str, Any]:
        """Give a person their row, their last pick and the progress."""
        return queue.next(body.by)

    @app.post("/review/accept", status_code=204)
    def accept(body: messages.Accept) -> None:
        """Give a person's row its label."""
        if queue.accept(model.current, body):
            metrics.count_pick(body)

    @app.post("/review/skip", status_code=204)
    def skip(body: messages.Turn) -> None:
        """Leave a row to the others."""
        queue.skip(body)

    @app.post("/review/undo", status_code=204)
    def undo(body: messages.Turn) -> None:
        """Take back a person's pick, and make that row theirs again."""
        queue.undo(body)

    @app.get("/review/table", response_class=Response)
    def table() -> Response:
        """Give the table as CSV, with each row's code and who or what gave it."""
        with TemporaryDirectory() as folder:
            path = Path(folder, "reviewed.csv")
            write_queue(store, queue.id, path, "csv")
            headers = {"Content-Disposition": f'attachment; filename="{path.name}"'}
            return Response(path.read_bytes(), headers=headers, media_type="text/csv")


def add_status(
    app: FastAPI, model: ModelFile, store: Store, metrics: Metrics, *, has_queue: bool
) -> None:
    """Add the requests that describe the service."""

    @app.get("/health")
    async def health() -> dict[str, Any]:
        """Give the model's id, and any problems. The code is 200 as long as suggestions go on."""
        problems = [model.problem] if model.problem else []
        if store.is_failing:
            problems.append("the last use of the store failed")
        status = "degraded" if problems else "ok"
        return {"status": status, "model": model.current.id, "problems": problems}

    @app.get("/model")
    async def describe_model() -> dict[str, Any]:
        """Give the model's inputs, and say whether there is a queue to review."""
        suggester = model.current
        inputs = [{"name": name, "kind": kind} for name, kind in suggester.inputs.items()]
        return {"model": suggester.id, "inputs": inputs, "review": has_queue}

    @app.get("/metrics", response_class=Response)
    async def read_metrics() -> Response:
        """Give the counts of all workers, for Prometheus."""
        return Response(metrics.text(), media_type=CONTENT_TYPE_LATEST)


def add_page(app: FastAPI) -> None:
    """Add the page's files."""

    def sender(name: str, media_type: str) -> Callable[[], Coroutine[Any, Any, Response]]:
        contents = (files("hitopk.server") / "page" / name).read_bytes()

        async def send() -> Response:
            return Response(contents, headers=_PAGE_HEADERS, media_type=media_type)

        return send

    for path, file in _PAGE_FILES.items():
        app.add_api_route(path, sender(*file), include_in_schema=False)
