"""`hitopk serve` on loopback: one row against an endpoint that does nothing, load, and memory."""

import asyncio
import json
import multiprocessing
import re
import socket
import time
from itertools import cycle
from pathlib import Path

import pytest

import hitopk
from benches.data import labelled_texts
from benches.harness import best, sized
from benches.serving import compiled

CLIENTS = 16


def serve(model, store, port):
    from hitopk.server import create_app
    from hitopk.server._run import serve_app

    app = create_app(model, store=store)

    @app.post("/nothing")
    async def nothing():
        return {}

    app.router.routes.insert(0, app.router.routes.pop())  # Routes are tried in order.
    serve_app(app, "127.0.0.1", port, log_level="warning")


def request(path, text):
    body = json.dumps({"rows": [text]}).encode()
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


def body_length(head):
    assert head.startswith(b"HTTP/1.1 200"), head
    return int(re.search(rb"content-length: (\d+)", head)[1])


@pytest.fixture(scope="module")
def service(folder):
    """Yield the server's process, its port, and some texts to send."""
    train, y, test, _ = labelled_texts("job-titles")
    compiled(folder / "jobs.hitopk", lambda: hitopk.TextClassifier(precision=0.9).fit(train, y))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    arguments = (folder / "jobs.hitopk", folder / "picks.db", port)
    process = multiprocessing.get_context("spawn").Process(target=serve, args=arguments)
    process.start()
    while process.is_alive():
        with socket.socket() as probe:
            if not probe.connect_ex(("127.0.0.1", port)):
                break
        time.sleep(0.1)
    yield process, port, test[:500].tolist()
    process.terminate()
    process.join()


def bench_one_row(report, race, service):
    """With a usual client, and with a bare socket, which leaves the server's time alone."""
    import httpx

    _, port, texts = service
    with (
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client,
        socket.create_connection(("127.0.0.1", port)) as bare,
    ):

        def by_socket(message):
            bare.sendall(message)
            head, _, body = bare.recv(2**16).partition(b"\r\n\r\n")
            if missing := body_length(head) - len(body):
                bare.recv(missing, socket.MSG_WAITALL)

        contenders = {}
        for path in ("/suggest", "/nothing"):
            post = lambda text, path=path: client.post(path, json={"rows": [text]})  # noqa: E731
            contenders[f"httpx {path}"] = (post, texts)
            contenders[f"a bare socket {path}"] = (by_socket, [request(path, x) for x in texts])
        times = race(contenders, turns=5)
    for name in ("httpx", "a bare socket"):
        ours, nothing = best(times[f"{name} /suggest"]), best(times[f"{name} /nothing"])
        report(
            {
                "one row, by": name,
                "µs": f"{ours * 1e6:.0f}",
                "doing nothing": f"{nothing * 1e6:.0f}",
            }
            | {"ratio": f"{ours / nothing:.2f}×"}
        )


def rate(port, path, texts, count):
    """Return the requests a second that `CLIENTS` connections get."""

    async def client():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for _, message in zip(range(count // CLIENTS), messages, strict=False):
            writer.write(message)
            await reader.readexactly(body_length(await reader.readuntil(b"\r\n\r\n")))
        writer.close()

    async def clients():
        await asyncio.gather(*(client() for _ in range(CLIENTS)))

    messages, start = cycle([request(path, text) for text in texts]), time.perf_counter()
    asyncio.run(clients())
    return count / (time.perf_counter() - start)


def bench_load(report, service):
    process, port, texts = service

    def megabytes():
        status = Path(f"/proc/{process.pid}/status").read_text()
        return int(re.search(r"VmRSS:\s+(\d+)", status)[1]) / 1024

    few, many = sized(20_000, 32), sized(1_000_000, 32)
    nothing, ours = (rate(port, path, texts, few) for path in ("/nothing", "/suggest"))
    before = megabytes()
    rate(port, "/suggest", texts, many)
    report(
        f"{CLIENTS} clients get {ours:,.0f} requests a second from one worker, against "
        f"{nothing:,.0f} that do nothing. It has {before:.0f} MB, and {megabytes():.0f} MB after "
        f"{many:,} more."
    )
