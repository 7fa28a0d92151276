"""The host names that the server answers to."""

import ipaddress
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.types import Receive, Scope, Send

from fairshot.errors import FairshotError

_PROBES = "/health", "/metrics"


def _bare_name(host: str) -> str | None:
    """Without any scheme, port or brackets."""
    with suppress(ValueError):
        return str(ipaddress.ip_address(host))
    with suppress(ValueError):
        return urlsplit(host if "//" in host else f"//{host}").hostname
    return None


def host_patterns(hosts: Sequence[str]) -> list[str]:
    """As they are compared. A port is dropped, as a proxy or a container may change it."""
    patterns = []
    for host in hosts:
        name = _bare_name(host.strip())
        if not name or (name != "*" and "*" in name.removeprefix("*.")):
            raise FairshotError(f"--allow-host takes a name such as shop.example or *.shop.example, not {host!r}.")
        patterns.append(f"[{name}]" if ":" in name else name)
    return patterns


class KnownHosts(TrustedHostMiddleware):
    """A probe or a scraper asks by address. That is safe, as DNS rebinding needs a name."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["path"] in _PROBES and _asks_by_address(scope):
            await self.app(scope, receive, send)
        else:
            await super().__call__(scope, receive, send)


def _asks_by_address(scope: Scope) -> bool:
    try:
        # A load balancer's check over HTTP/1.0 may name no host at all.
        ipaddress.ip_address(_bare_name(Headers(scope=scope).get("host", "127.0.0.1")) or "")
    except ValueError:
        return False
    return True
