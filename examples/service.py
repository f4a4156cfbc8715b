"""A suggestion service around a compiled model of texts.

    pip install fastapi gunicorn uvicorn-worker
    HITOPK_MODEL="$PWD/model.hitopk" gunicorn service:app --chdir examples \\
        --preload --workers 2 --worker-class uvicorn_worker.UvicornWorker
    curl 'http://127.0.0.1:8000/suggest?text=data+scientist&k=3'
"""

import os
from typing import Annotated

from fastapi import FastAPI, Query

import hitopk

# Under --preload this runs once, and the workers share the model's memory.
model = hitopk.load(os.environ["HITOPK_MODEL"])
app = FastAPI()


# A prediction takes microseconds, which is less than handing it to a thread would.
@app.get("/suggest")
async def suggest(
    text: Annotated[str, Query(max_length=10_000)], k: Annotated[int, Query(ge=1, le=100)] = 5
):
    top = model.predict_topk(text, k)
    return {"labels": top.labels.tolist(), "rewards": top.rewards.tolist()}
