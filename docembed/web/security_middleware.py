"""Access control. An index contains private text, and other users and web pages can reach its port.

The token travels in the Authorization header. It is never a cookie, because browsers send a host's cookies
to all of its ports, and so to the servers of other users.
"""

import secrets
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_SECURITY_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'",
    "cross-origin-resource-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}


@dataclass
class SecurityMiddleware:
    app: ASGIApp
    allowed_hosts: frozenset[str]  # the Host headers that are accepted if `token` is None
    token: str | None
    public_paths: frozenset[str]  # the page's scripts and styles, which contain no data

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request = Request(scope)
        rejection, is_authorized = self._check_origin(request), self._is_authorized(request)
        # On a reload, the page is the body of the 401 response, and authenticates with its stored token.
        if not (rejection or is_authorized or (scope["path"] == "/" and "token" not in request.query_params)):
            detail = "Open the address with the token that the server printed, or send it as a Bearer token."
            rejection = JSONResponse({"detail": detail}, 401)
        if scope["method"] == "POST":
            # Every body is JSON, whatever `curl -d` declares. `_check_origin` prevents CSRF.
            MutableHeaders(scope=scope)["content-type"] = "application/json"

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_SECURITY_HEADERS)
                if not is_authorized and message["status"] != 403:
                    message["status"], headers["www-authenticate"] = 401, "Bearer"
            await send(message)

        return await (rejection or self.app)(scope, receive, send_with_headers)

    def _check_origin(self, request: Request) -> Response | None:
        """Return the response that rejects DNS rebinding or a cross-origin request, or None."""
        headers = request.headers
        host = headers.get("host", "")
        if self.token is None and _parse_hostname(host) not in self.allowed_hosts:
            detail = "This server accepts only localhost as the Host. Open the address that it printed."
            return JSONResponse({"detail": detail}, 403)
        is_navigation = request.scope["path"] == "/" and headers.get("sec-fetch-mode") == "navigate"
        is_cross_site = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        is_cross_origin = headers.get("origin") not in (None, f"http://{host}", f"https://{host}")
        if is_cross_origin or (is_cross_site and not is_navigation):
            return JSONResponse({"detail": "Pages of other sites may not read from this server."}, 403)
        return None

    def _is_authorized(self, request: Request) -> bool:
        if self.token is None or request.scope["path"] in self.public_paths:
            return True
        provided = request.headers.get("authorization", "").removeprefix("Bearer ")
        if request.scope["path"] == "/":
            provided = request.query_params.get("token", provided)
        return secrets.compare_digest(provided.encode(errors="replace"), self.token.encode())


def _parse_hostname(host: str) -> str | None:
    try:
        return None if "@" in host or "/" in host else urlsplit(f"//{host}").hostname
    except ValueError:
        return None
