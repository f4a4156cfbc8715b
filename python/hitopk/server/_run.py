"""Runs the application under uvicorn."""

import json
import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import uvicorn
from fastapi import FastAPI
from uvicorn.config import LOGGING_CONFIG

from hitopk.io._table import Reading
from hitopk.server._app import assemble, prepare
from hitopk.server._guard import check_token, is_loopback
from hitopk.server._metrics import SHARED_FOLDER
from hitopk.server._model_file import ModelFile
from hitopk.server._store import Store

_SETTINGS = "HITOPK_WORKER_SETTINGS"
_LOGGERS = {"hitopk.server": {"handlers": ["default"], "level": "INFO", "propagate": False}}


def run(
    model: Path,
    *,
    encoder: str | None,
    store: str,
    review: Path | None,
    reading: Reading,
    hold: float,
    token: str | None,
    host: str,
    port: int,
    workers: int,
) -> None:
    """Serve until the process is told to stop."""
    check_token(token)
    if token is None and not is_loopback(host):
        raise ValueError(
            f"other machines can reach {host!r}, so the service needs a token. Set HITOPK_TOKEN, "
            "for example to what `openssl rand -hex 16` prints."
        )
    model_file, opened, queue_id = prepare(model, encoder, store, review, reading)
    if workers == 1:
        return serve_app(assemble(model_file, opened, queue_id, hold, token), host, port)
    del model_file  # Each worker loads its own, by the settings that it inherits.
    with TemporaryDirectory(prefix="hitopk-") as folder:
        os.environ[SHARED_FOLDER] = folder
        os.environ[_SETTINGS] = json.dumps([str(model), encoder, store, queue_id, hold, token])
        serve_app(f"{__name__}:worker_app", host, port, workers=workers, factory=True)


def serve_app(app: FastAPI | str, host: str, port: int, workers: int = 1, **options: Any) -> None:
    """Run an application with the service's settings."""
    uvicorn.run(
        app,
        host=host,
        port=port,
        access_log=False,  # A query holds a user's text.
        log_config=LOGGING_CONFIG | {"loggers": LOGGING_CONFIG["loggers"] | _LOGGERS},
        ws="none",
        timeout_graceful_shutdown=10,
        workers=workers,
        **options,
    )


def worker_app() -> FastAPI:
    """Return the application of one of several workers."""
    model, encoder, store, *settings = json.loads(os.environ[_SETTINGS])
    return assemble(ModelFile(model, encoder), Store(store), *settings)
