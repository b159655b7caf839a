"""A page of the caller's own in the Dask dashboard."""

import ipaddress
import socket
from collections.abc import Callable
from typing import Any

from distributed import Client
from tornado import web


class _Page(web.RequestHandler):
    def get(self) -> None:
        self.set_header(
            "Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
        )
        self.write(self.application.settings["littlebang_pages"][self.request.path]())


def _add(name: str, render: Callable[[], str], dask_scheduler: Any) -> tuple[str, int] | None:
    server, application = dask_scheduler.http_server, dask_scheduler.http_application
    if not ipaddress.ip_address(server.address).is_loopback:
        return None
    pages = application.settings.setdefault("littlebang_pages", {})
    if f"/{name}" not in pages:
        application.add_handlers(".*$", [(f"/{name}", _Page)])
        for bokeh in application.applications:
            for context in list(getattr(bokeh, "_applications", {}).values())[:1]:
                _link(context, name)
    pages[f"/{name}"] = render
    return socket.gethostname(), server.port


def _link(context: Any, name: str) -> None:
    """Dask has no hook for its menu, but all its pages share one list of entries."""
    for handler in context.application.handlers:
        for argument in getattr(getattr(handler, "_func", None), "args", ()):
            if isinstance(argument, dict) and "pages" in argument:
                argument["pages"].insert(0, name)


def add_page(client: Client, name: str, render: Callable[[], str]) -> tuple[str, int] | None:
    """Serve `render()` at /NAME, and return the host and its loopback port.

    A dashboard that others can reach over the network gets no page, and the answer is None.
    """
    found: tuple[str, int] | None = client.run_on_scheduler(_add, name, render)
    return found
