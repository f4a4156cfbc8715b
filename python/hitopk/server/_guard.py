"""Who may make a request, and how large it may be."""

import base64
import hmac
import ipaddress
from collections.abc import Collection
from functools import lru_cache

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hitopk.server._messages import MAX_BODY_BYTES

_LEAST_TOKEN = 16
_TOO_LARGE = f"a body may have at most {MAX_BODY_BYTES:,} bytes"


@lru_cache(64)
def is_loopback(host: str) -> bool:
    """Whether a name or an address is this machine's own. No name is looked up."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def check_token(token: str | None) -> None:
    """Refuse a token that could be guessed, or that a header cannot carry."""
    if token is not None and (len(token) < _LEAST_TOKEN or not all("!" <= x <= "~" for x in token)):
        raise ValueError(
            f"a token needs at least {_LEAST_TOKEN} ASCII characters, and no space. "
            "`openssl rand -hex 16` makes one."
        )


class Guard:
    """Middleware that refuses strangers, other sites' pages and large bodies."""

    def __init__(self, app: ASGIApp, token: str | None, hosts: Collection[str]) -> None:
        self._app, self._hosts = app, {host.lower() for host in hosts}
        self._token = None if token is None else token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers = dict(scope["headers"])
        if refusal := self._refusal(scope, headers):
            status, detail = refusal
            # This makes a browser ask for the token, as a password.
            prompt = {"WWW-Authenticate": 'Basic realm="hitopk"'} if status == 401 else None
            return await JSONResponse({"detail": detail}, status, prompt)(scope, receive, send)
        is_sized = b"content-length" in headers and b"transfer-encoding" not in headers
        await self._app(scope, receive if is_sized else _limited(receive), send)

    def _refusal(self, scope: Scope, headers: dict[bytes, bytes]) -> tuple[int, str] | None:
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        if self._token is None:
            if not self._is_known_host(scope, headers.get(b"host", b"")):
                return 403, "without a token, the service answers only on localhost"
        elif path != "/health" and not hmac.compare_digest(_credential(headers), self._token):
            return 401, "send the token as `Authorization: Bearer TOKEN`, or as the password"
        if _is_from_another_site(headers) and (scope["method"], path) != ("GET", "/"):
            return 403, "another site's page may not use this service"
        length = headers.get(b"content-length", b"0")
        if not length.isdigit() or len(length) > 18 or int(length) > MAX_BODY_BYTES:
            return 413, _TOO_LARGE
        kind = headers.get(b"content-type", b"").lower()
        if scope["method"] == "POST" and not kind.startswith(b"application/json"):
            return 415, "send JSON, with the header `Content-Type: application/json`"
        return None

    def _is_known_host(self, scope: Scope, header: bytes) -> bool:
        """Another site can point its own name at this machine, so the name is checked too."""
        host = header.decode("latin-1").lower()
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        address, port = scope.get("server") or (None, None)
        return name in self._hosts or (is_loopback(name) and (not port or is_loopback(address)))


def _credential(headers: dict[bytes, bytes]) -> bytes:
    scheme, _, value = headers.get(b"authorization", b"").partition(b" ")
    if scheme.lower() != b"basic":
        return value.strip() if scheme.lower() == b"bearer" else b""
    try:
        return base64.b64decode(value).partition(b":")[2]
    except ValueError:
        return b""


def _is_from_another_site(headers: dict[bytes, bytes]) -> bool:
    """Browsers say where a request comes from. Other clients send neither header."""
    if site := headers.get(b"sec-fetch-site"):
        return site not in (b"same-origin", b"none")
    origin = headers.get(b"origin")
    return origin is not None and origin.partition(b"://")[2] != headers.get(b"host")


def _limited(receive: Receive) -> Receive:
    """Stop a body of unstated length once it passes the limit."""
    size = 0

    async def counting() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > MAX_BODY_BYTES:
            raise HTTPException(413, _TOO_LARGE)
        return message

    return counting
