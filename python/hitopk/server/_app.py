"""Puts the application together."""

import logging
import os
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import ValidationError
from starlette.requests import ClientDisconnect

import hitopk
from hitopk.io._table import Reading
from hitopk.server import _routes as routes
from hitopk.server._guard import Guard, check_token
from hitopk.server._intake import load_queue
from hitopk.server._messages import Problem, Refusal
from hitopk.server._metrics import Metrics, Timing
from hitopk.server._model_file import ModelFile
from hitopk.server._queue import Queue
from hitopk.server._store import Store, StoreError
from hitopk.serving._encoder import GivenEncoder

_log = logging.getLogger("hitopk.server")


def create_app(
    model: str | os.PathLike[str],
    *,
    store: str | os.PathLike[str] = "picks.db",
    review: str | os.PathLike[str] | None = None,
    hold: float = 600,
    token: str | None = None,
    hosts: Collection[str] = (),
    encoder: GivenEncoder | None = None,
) -> FastAPI:
    """Return the application that `hitopk serve` runs, to mount in your own.

    Parameters
    ----------
    model : str or path
        A model's file. When it is replaced, the new model is served.
    store : str or path, default "picks.db"
        Where picks go: an SQLite file, which is made if need be, or a PostgreSQL URL.
    review : str or path, optional
        A table. The rows that `decide` leaves to a person become a queue.
    hold : float, default 600
        The seconds after which a row that someone took may go to someone else.
    token : str, optional
        What every request but ``/health`` must carry. Without one, only requests to
        localhost or to `hosts` are answered.
    hosts : collection of str, optional
        Host names to answer on with no token, where your application checks who is asking.
    encoder : str, path or object, optional
        As in `hitopk.load`.

    Returns
    -------
    fastapi.FastAPI
    """
    check_token(token)
    if isinstance(hosts, str):
        raise TypeError(f"hosts must be a collection of names, such as [{hosts!r}]")
    if not hold > 0:
        raise ValueError(f"hold is {hold!r}, and it must be a positive number of seconds")
    model_file, opened, queue_id = prepare(model, encoder, store, review, Reading())
    return assemble(model_file, opened, queue_id, hold, token, hosts)


def prepare(
    model: str | os.PathLike[str],
    encoder: GivenEncoder | None,
    store: str | os.PathLike[str],
    review: str | os.PathLike[str] | None,
    reading: Reading,
) -> tuple[ModelFile, Store, str | None]:
    """Open the model and the store, and load any queue. A mistake in them is raised here."""
    model_file, opened = ModelFile(model, encoder), Store(store)
    try:
        opened.check()
        queue_id = (
            None if review is None else load_queue(opened, model_file.current, review, reading)
        )
    except StoreError as error:
        if opened.file or review is not None:
            raise
        queue_id = None  # A database server may come back, and suggestions need not wait.
        _log.warning("Picks are refused for now, as %s", error)
    finally:
        opened.close()  # No connection may cross a fork.
    return model_file, opened, queue_id


def assemble(
    model: ModelFile,
    store: Store,
    queue_id: str | None,
    hold: float,
    token: str | None,
    hosts: Collection[str] = (),
) -> FastAPI:
    """Return the application for what `prepare` opened."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        store.close()

    # FastAPI's two pages of documentation load scripts from elsewhere.
    app = FastAPI(
        title="hitopk",
        version=hitopk.__version__,
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
        responses={code: {"model": Problem} for code in ("4XX", "503")},
    )
    metrics = Metrics()
    routes.add_suggestions(app, model, metrics)
    routes.add_picks(app, model, store, metrics)
    if queue_id is not None:
        routes.add_review(app, model, store, Queue(store, queue_id, hold), metrics)
    routes.add_status(app, model, store, metrics, has_queue=queue_id is not None)
    routes.add_page(app)
    for kind in (Refusal, StoreError, ValidationError, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(kind, _explain)
    if token is not None:
        described = app.openapi()  # FastAPI keeps this, and serves it.
        described["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        described["security"] = [{"token": []}]
    app.add_middleware(Guard, token=token, hosts=hosts)
    app.add_middleware(Timing, metrics=metrics)
    return app


async def _explain(_: Request, error: Exception) -> JSONResponse:
    """Answer with the cause, as one sentence in `detail`."""
    if isinstance(error, StoreError):
        _log.error("%s", error)
        return JSONResponse({"detail": f"{error}. Try again."}, 503, {"Retry-After": "5"})
    if isinstance(error, Refusal):
        return JSONResponse({"detail": str(error)}, error.status)
    if isinstance(error, ValidationError | RequestValidationError):
        return JSONResponse({"detail": "; ".join(map(_describe, error.errors()[:3]))}, 422)
    return JSONResponse({"detail": "the request was cut short"}, 400)


def _describe(fault: Any) -> str:
    if fault["type"] == "json_invalid":
        return f"the body is not valid JSON: {fault['ctx']['error']}"
    place = ".".join(ascii(step)[:50].strip("'") for step in fault["loc"])
    return f"{place.removeprefix('body.').removeprefix('query.') or 'body'}: {fault['msg']}"
