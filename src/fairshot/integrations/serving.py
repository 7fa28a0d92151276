"""`serve`: run the server."""

import gc
import socket
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any

from fairshot import at_fork
from fairshot.errors import FairshotError, require
from fairshot.io.forks import fork_safe
from fairshot.io.reader import Location

_SWITCH_SECONDS = 0.0005


def serve(
    policy: Location,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    allow_host: Sequence[str] = (),
    control: float | None = None,
    ready: Callable[[str], object] = print,
) -> None:
    """Answer requests for lists over HTTP until interrupted.

    Args:
        policy: A policy's folder. Updates to it are taken up as they come.
        host: The address to listen on.
        port: 0 takes any that is free.
        allow_host: Further names to answer to. On loopback the server answers to these and to loopback's own;
            elsewhere to any name, unless these name some. `/health` and `/metrics` also answer by address.
        control: The percentage of users who get the base lists. Each answer then has an `arm`.
        ready: Is told the address, once the server listens.
    """
    if at_fork.lost_threads:
        ready(_serve_in_the_helper(policy, host, port, allow_host, control))
        threading.Event().wait()
    app, listener, address = _listen(policy, host, port, allow_host, control)
    with listener:
        ready(address)
        run(app, listener)


@fork_safe
def _serve_in_the_helper(
    policy: Location, host: str, port: int, allow_host: Sequence[str], control: float | None
) -> str:
    """`ready` must be told in the forked worker itself. The helper, and so the server, ends when the worker does."""
    app, listener, address = _listen(policy, host, port, allow_host, control)
    threading.Thread(target=run, args=(app, listener), daemon=True).start()
    return address


def _listen(
    policy: Location, host: str, port: int, allow_host: Sequence[str], control: float | None
) -> tuple[Callable[..., Any], socket.socket, str]:
    for module in "uvicorn", "httptools", "fastapi", "prometheus_client":
        require(module, "serve")
    from fairshot.integrations.server import LOOPBACK, create_app

    name = f"[{host}]" if ":" in host else host
    hosts = [*LOOPBACK, name or "0.0.0.0", *allow_host] if name in LOOPBACK or allow_host else ["*"]
    app = create_app(policy, hosts=hosts, control=control)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        raise FairshotError(f"Cannot listen on {name}:{port}: {error}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return app, listener, f"http://{name}:{listener.getsockname()[1]}"


def run(app: Callable[..., Any], listener: socket.socket) -> None:
    """Give this process over to an ASGI application."""
    uvicorn = require("uvicorn", "serve")
    from fairshot.integrations.http.connections import LimitedConnection

    gc.freeze()  # Else each full collection walks every imported module, while requests wait.
    # A request gives up Python's lock many times, and by default a batch's thread keeps it for 5 ms each time.
    sys.setswitchinterval(_SWITCH_SECONDS)
    # An access log would hold users' ids.
    config = uvicorn.Config(app, http=LimitedConnection, ws="none", access_log=False, log_config=None)
    uvicorn.Server(config).run([listener])
