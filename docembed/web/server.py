"""The explorer's HTTP server."""

import ipaddress
import re
import secrets
import socket
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Literal

import uvicorn

from docembed.errors import DocembedError, Parameter, SettingError, capture_warnings
from docembed.web.api import LOOPBACK_HOSTS, create_app
from docembed.web.live_index import LiveIndex

# "remote" requires a token only on an address other than loopback, and "never" rejects such an address.
type TokenPolicy = Literal["always", "remote", "never"]


def serve_index(
    directory: Path,
    host: str,
    port: int,
    token: str | None,
    token_policy: TokenPolicy,
    report_url: Callable[[str], None],
) -> None:
    """Serve until interrupted. If `token` is None and `token_policy` requires one, it is generated."""
    if token is not None and not re.fullmatch(r"[A-Za-z0-9._~-]{16,}", token):
        raise SettingError("A token needs at least 16 letters, digits or hyphens. Omit it to generate one.")
    with closing(LiveIndex(directory)) as live_index, _create_listener(host, port) as listener:
        address, port = ipaddress.ip_address(listener.getsockname()[0]), listener.getsockname()[1]
        if token_policy == "never" and not address.is_loopback:
            raise SettingError(
                "Other machines can reach ",
                Parameter("host", host),
                ", so it needs a token. Omit --no-token.",
            )
        if token_policy == "always" or not address.is_loopback:
            token = token or secrets.token_urlsafe(24)
        app = create_app(live_index, token, LOOPBACK_HOSTS | {host.lower()})
        with capture_warnings():
            live_index.call(lambda index: index.search("the first search loads the index"))
        hostname = socket.gethostname() if address.is_unspecified else host
        authority = f"[{hostname}]:{port}" if ":" in hostname else f"{hostname}:{port}"
        report_url(f"http://{authority}/" + (f"?token={token}" if token else ""))
        # Queries and the token are private, so there is no access log.
        config = uvicorn.Config(app, log_level="error", access_log=False, ws="none", server_header=False)
        with suppress(KeyboardInterrupt):
            _Server(config, live_index).run([listener])


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, live_index: LiveIndex) -> None:
        super().__init__(config)
        self._live_index = live_index

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._live_index.cancel_waits()  # uvicorn waits for the requests in progress
        await super().shutdown(sockets)


def _create_listener(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise DocembedError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another --port or --host."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each response waits 40 ms for an ACK
    return listener
