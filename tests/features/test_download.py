"""The model's download, from a hub on loopback."""

import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from clipmatch_services.features.model import weights

PINNED = f"/{weights.REPOSITORY}/resolve/{weights.REVISION}/{weights.FILE_NAME}"
FETCH = f"import pathlib, sys, {weights.__name__} as weights; weights.fetch(pathlib.Path(sys.argv[1]))"


def test_it_asks_for_one_revision_and_sends_no_token_or_telemetry(tmp_path):
    model, requests = weights.fetch().read_bytes(), []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append((self.path, str(self.headers)))
            self.send_response(200 if self.path == PINNED else 404)
            self.send_header("ETag", weights.SHA256)
            self.send_header("X-Repo-Commit", weights.REVISION)
            self.send_header("Content-Length", len(model) * (self.path == PINNED))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(model * (self.path == PINNED))

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        env = {
            "PYTHONPATH": os.environ.get("PYTHONPATH", ""),
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HOME": str(tmp_path / "home"),
            "HF_TOKEN": "hf_not_a_real_token",
        }
        subprocess.run([sys.executable, "-c", FETCH, tmp_path / "model"], env=env, check=True, timeout=120)
        hub.shutdown()
    assert {path for path, _ in requests} == {PINNED}
    assert not [headers for _, headers in requests if "hf_not_a_real_token" in headers]
