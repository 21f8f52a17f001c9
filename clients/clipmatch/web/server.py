"""Serves the page on loopback, to nobody but the browser tab that was given its address.

The address holds a secret. A cookie would not do, as browsers send it to every port of the host.
"""

import secrets
import socket
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from flask import Flask, Response, abort, redirect, request
from flask.typing import ResponseReturnValue
from werkzeug.serving import WSGIRequestHandler, make_server

from clipmatch.errors import PreconditionError
from clipmatch.library import Library
from clipmatch.web import routes, workspace
from clipmatch.web.review import Review

_HOST = "127.0.0.1"
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
        "media-src blob:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


@dataclass(frozen=True)
class Site:
    url: str
    one_time_url: str  # leads to `url` once; other users of the machine can read a browser's command line
    thread: threading.Thread
    review: Review

    def wait(self) -> None:
        while self.thread.is_alive():
            self.thread.join(0.2)  # a Ctrl-C that lands on another thread is handled only when this one wakes


class _Unlogged(WSGIRequestHandler):
    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """Every path holds the secret."""


@contextmanager
def serving(library: Library, port: int = 0) -> Iterator[Site]:
    try:
        listener = socket.create_server((_HOST, port))
    except OSError:
        raise PreconditionError(f"Cannot listen on port {port}; choose another, or leave --port out.") from None
    with listener, tempfile.TemporaryDirectory(prefix="clipmatch-") as uploads:
        port, secret, ticket = listener.getsockname()[1], secrets.token_urlsafe(24), secrets.token_urlsafe(24)
        app = _app(secret, ticket)
        app.register_blueprint(routes.page, url_prefix=f"/{secret}")
        space = app.extensions[workspace.KEY] = workspace.Workspace(library, Path(uploads))
        space.listing.refresh()
        server = make_server(_HOST, port, app, threaded=True, request_handler=_Unlogged, fd=listener.fileno())
        thread = threading.Thread(target=server.serve_forever, args=(0.1,), name="clipmatch-page", daemon=True)
        thread.start()
        try:
            yield Site(f"http://{_HOST}:{port}/{secret}/", f"http://{_HOST}:{port}/{ticket}", thread, space.review)
        finally:
            server.shutdown()
            space.close()


def _app(secret: str, ticket: str) -> Flask:
    app = Flask(__name__, static_url_path=f"/{secret}/static")
    tickets = {ticket: f"/{secret}/"}

    @app.before_request
    def admit() -> ResponseReturnValue | None:
        # Another name is a site that has pointed itself at loopback. The port may differ, through an SSH tunnel.
        if request.host.partition(":")[0] not in (_HOST, "localhost"):
            abort(403)
        foreign = request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
        opens_page = request.headers.get("Sec-Fetch-Dest") == "document" and request.endpoint == "page.home"
        if foreign and not opens_page:  # a link to the page shows it to the user alone
            abort(403)
        given = request.path.split("/")[1]
        if target := tickets.pop(given, None):
            return redirect(target)
        if not secrets.compare_digest(given.encode(), secret.encode()):
            return Response("Open the address that `clipmatch ui` printed.\n", 403, mimetype="text/plain")
        return None

    @app.after_request
    def confine(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    return app
