"""Stores that a library cannot safely use, and failures that are not the store's."""

import errno
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from benchmarks.seaweed import s3_environment

from clipmatch.errors import PreconditionError
from clipmatch_services.index.catalogue import entries
from clipmatch_services.index.concepts.gathering import ConceptSpool
from clipmatch_services.index.storage.store import Store
from tests.index.fingerprints import Index, fingerprint


class CarelessStore(BaseHTTPRequestHandler):
    """An empty bucket that accepts every write, whatever its conditions."""

    def do_GET(self):
        is_listing = "list-type" in self.path
        self._answer(200 if is_listing else 404, b"<ListBucketResult></ListBucketResult>" * is_listing)

    def do_HEAD(self):
        self._answer(404)

    def do_PUT(self):
        self.server.written.append(self.path)
        self._answer(200)

    def _answer(self, status, body=b""):
        self.server.signatures.append(self.headers["Authorization"])
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def test_a_store_that_ignores_conditions_is_refused_before_the_first_write(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), CarelessStore) as server:
        server.written, server.signatures = [], []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for name, value in s3_environment(server.server_port, "secret").items():
            monkeypatch.setenv(name, value)
        monkeypatch.delenv("AWS_REGION", raising=False)
        monkeypatch.setenv("AWS_DEFAULT_REGION", "eu-north-7")
        with pytest.raises(PreconditionError, match="If-None-Match"):
            Index("s3://bucket/library").store("a", fingerprint(1))
        server.shutdown()
    assert set(server.written) == {"/bucket/library/.write-probe"}
    assert all("/eu-north-7/s3/" in signature for signature in server.signatures)


def test_a_file_system_without_hard_links_is_named(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, os.strerror(errno.EPERM))

    monkeypatch.setattr(os, "link", refuse)
    with pytest.raises(PreconditionError, match="without hard links"):
        Index(tmp_path).store("a", fingerprint(1))
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("where", [(entries, "edited"), (ConceptSpool, "batches")], ids=["directly", "within Lance"])
def test_a_fault_of_ours_is_not_blamed_on_the_store(tmp_path, monkeypatch, where):
    def fail(*_):
        raise ValueError("column not found")

    monkeypatch.setattr(*where, fail if where[0] is entries else lambda _: iter(fail, None))
    with pytest.raises(ValueError, match="column not found"):
        Index(tmp_path).store("a", fingerprint(1))


def test_a_marker_comes_and_goes(location):
    store = Store(location)
    store.set_marker("note")
    assert Store(location).has_marker("note")
    store.clear_marker("note")
    assert not store.has_marker("note")
