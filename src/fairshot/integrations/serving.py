"""`serve`: run the server."""

import gc
import socket
from collections.abc import Callable, Sequence
from typing import Any

from fairshot.errors import FairshotError, require
from fairshot.io.reader import Location


def serve(
    policy: Location,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    allow_host: Sequence[str] = (),
    ready: Callable[[str], object] = print,
) -> None:
    """Answer requests for lists over HTTP until interrupted.

    Args:
        policy: A policy's folder. Updates to it are taken up as they come.
        host: The address to listen on.
        port: 0 takes any that is free.
        allow_host: Further names to answer to. On loopback the server answers to these and to loopback's own;
            elsewhere to any name, unless these name some.
        ready: Is told the address, once the server listens.
    """
    for module in "uvicorn", "fastapi", "prometheus_client":
        require(module, "serve")
    from fairshot.integrations.server import LOOPBACK, create_app

    name = f"[{host}]" if ":" in host else host
    app = create_app(policy, hosts=[*LOOPBACK, name, *allow_host] if name in LOOPBACK or allow_host else ["*"])
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except (OSError, OverflowError) as error:
        raise FairshotError(f"Cannot listen on {name}:{port}: {error}.") from None
    with listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        ready(f"http://{name}:{listener.getsockname()[1]}")
        run(app, listener)


def run(app: Callable[..., Any], listener: socket.socket) -> None:
    """Give this process over to an ASGI application."""
    uvicorn = require("uvicorn", "serve")
    gc.freeze()  # Else each full collection walks every imported module, while requests wait.
    # An access log would hold users' ids.
    uvicorn.Server(uvicorn.Config(app, access_log=False, log_config=None)).run([listener])
