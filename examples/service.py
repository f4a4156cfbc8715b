"""A suggestion service around a compiled model of texts, with a page for people to use.

    pip install fastapi gunicorn uvicorn-worker
    HITOPK_MODEL="$PWD/model.hitopk" gunicorn service:app --chdir examples \\
        --preload --workers 2 --worker-class uvicorn_worker.UvicornWorker
    curl 'http://127.0.0.1:8000/suggest?text=data+scientist&k=3'

The page is at http://127.0.0.1:8000/, and docs/service.md describes the requests.
"""

import os
from pathlib import Path
from typing import Annotated

from fastapi import FastAPI, HTTPException, Query
from fastapi.responses import HTMLResponse

import hitopk

# Under --preload this runs once, and the workers share the model's memory.
model = hitopk.load(os.environ["HITOPK_MODEL"])
if len(model.inputs) != 1:
    raise SystemExit(f"The service needs a model of one text, and this one reads {model.inputs}.")
taxonomy = model.taxonomy
PAGE = Path(__file__).with_name("service.html").read_text("utf-8")
# A query holds only strings, and a node may be a number or a path.
NODES = {str(node): node for node in (*model.decoder.nodes, *model.decoder.classes)}
# Of a DAG's several parents, a page can show only one.
PARENTS = {child: node for node in model.decoder.nodes for child in taxonomy.children(node)}

app = FastAPI(docs_url=None, redoc_url=None)  # Those two pages load scripts from elsewhere.


def find(node_id, parameter):
    if node_id not in NODES:
        raise HTTPException(422, f"{parameter} is {node_id!r}, which is not in the taxonomy")
    return NODES[node_id]


def describe(node):
    return {"id": str(node), "name": str(taxonomy.name(node))}


def trail(node):
    """Describe each node from the top down to this one."""
    if node is None:
        return []
    return [*trail(PARENTS[node] if node in PARENTS else taxonomy.parent(node)), describe(node)]


@app.get("/", response_class=HTMLResponse)
async def page():
    return PAGE


@app.get("/branches")
async def branches(within: str | None = None):
    """List the nodes directly under one, or at the top."""
    node = None if within is None else find(within, "within")
    return [describe(child) for child in taxonomy.children(node)]


# A prediction takes microseconds, which is less than handing it to a thread would.
@app.get("/suggest")
async def suggest(
    text: Annotated[str, Query(max_length=10_000)],
    k: Annotated[int, Query(ge=1, le=100)] = 5,
    within: Annotated[list[str] | None, Query()] = None,
    exclude: Annotated[list[str] | None, Query()] = None,
):
    """Pick the best k classes at or under any of `within`, and not among `exclude`."""
    scope = {
        name: [find(node_id, name) for node_id in ids]
        for name, ids in [("within", within), ("exclude", exclude)]
        if ids
    }
    try:
        top = model.predict_topk(text, k, **scope)
    except ValueError as error:
        raise HTTPException(422, str(error)) from None
    used = top.indices >= 0  # A scope may leave fewer than k.
    return {
        "labels": top.labels[used].tolist(),
        "rewards": top.rewards[used].tolist(),
        "probabilities": top.probabilities[used].tolist(),
        "paths": [trail(model.decoder.classes[column]) for column in top.indices[used]],
        "no_features": bool(top.no_features),
    }
