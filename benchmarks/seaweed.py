"""A real S3 server on loopback: SeaweedFS, whose `weed` must be on PATH."""

import json
import math
import os
import re
import secrets
import select
import socket
import socketserver
import subprocess
import threading
import time
from collections import Counter
from contextlib import suppress
from functools import cached_property
from urllib.parse import unquote

from botocore.session import Session
from pyarrow.fs import FileSelector, S3FileSystem

from benchmarks.cluster import free_addresses

BUCKET = "libraries"


def s3_environment(port, secret):
    return {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": secret,
        "AWS_EC2_METADATA_DISABLED": "true",
    }


class Seaweed:
    """`with Seaweed(folder) as store:` gives `store.new_library()`, a URL, and `store.environment` to reach it."""

    def __init__(self, folder):
        secret = secrets.token_hex(8)
        identity = {"name": "test", "credentials": [{"accessKey": "test", "secretKey": secret}], "actions": ["Admin"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        listeners = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
        ports = [address.rpartition(":")[2] for address in free_addresses(len(listeners))]
        self.environment = s3_environment(ports[0], secret)
        self._folder = folder
        self._command = [
            *("weed", "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"),
            *("-s3", f"-s3.config={folder}/s3.json", "-s3.port.iceberg=0"),
            *("-master.volumeSizeLimitMB=512", "-volume.max=30"),
            *(f"-{listener}={port}" for listener, port in zip(listeners, ports, strict=True)),
        ]
        os.environ["AWS_EC2_METADATA_DISABLED"] = "true"  # Arrow's client reads it from nowhere else
        self.files = S3FileSystem(
            access_key="test",
            secret_key=secret,
            region="us-east-1",
            endpoint_override=self.environment["AWS_ENDPOINT_URL"],
            allow_bucket_creation=True,
        )

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        with (self._folder / "weed.log").open("a") as log:
            self._process = subprocess.Popen(self._command, cwd=self._folder, stdout=log, stderr=log)
        deadline = time.monotonic() + 90
        while True:
            try:
                self.files.create_dir(BUCKET)
                with self.files.open_output_stream(f"{BUCKET}/ready") as probe:
                    probe.write(bytes(4096))
                return
            except OSError:
                if self._process.poll() is not None or time.monotonic() > deadline:
                    self.kill()
                    raise
                time.sleep(0.2)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def new_library(self):
        return f"s3://{BUCKET}/{secrets.token_hex(4)}"

    def size(self, library):
        selector = FileSelector(library.removeprefix("s3://"), recursive=True)
        return sum(file.size or 0 for file in self.files.get_file_info(selector))

    def new_bucket(self):
        name = f"media-{secrets.token_hex(4)}"
        self.client.create_bucket(Bucket=name)
        return name

    @cached_property
    def client(self):
        """For objects whose keys are no paths."""
        keys = (self.environment[name] for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"))
        options = dict(zip(("aws_access_key_id", "aws_secret_access_key"), keys, strict=True))
        return Session().create_client("s3", "us-east-1", endpoint_url=self.environment["AWS_ENDPOINT_URL"], **options)


class Relay(socketserver.ThreadingTCPServer):
    """Passes connections on to a store, and notes each request. `environment` leads through it."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, store):
        super().__init__(("127.0.0.1", 0), None)
        self._store = "127.0.0.1", int(store.environment["AWS_ENDPOINT_URL"].rpartition(":")[2])
        self.environment = store.environment | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.server_address[1]}"}
        self.requests = []  # each as its method, its path and the number of bytes in its range
        self.on_request = lambda: None
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def fetched(self, bucket):
        """The bytes that have been asked for, by key."""
        sizes = Counter()
        for method, path, size in self.requests:
            if method == "GET" and path.startswith(f"/{bucket}/"):
                sizes[unquote(path.removeprefix(f"/{bucket}/"))] += size
        return sizes

    def finish_request(self, request, _):
        with suppress(OSError), socket.create_connection(self._store) as store:
            for end in (request, store):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                for end in select.select([request, store], [], [])[0]:
                    if not (data := end.recv(1 << 20)):
                        return
                    if end is request and (line := re.match(rb"([A-Z]+) (/\S*) HTTP/1", data)):
                        span = re.search(rb"(?i)\nrange: bytes=(\d+)-(\d+)", data)
                        size = int(span[2]) - int(span[1]) + 1 if span else math.inf
                        self.requests.append((line[1].decode(), line[2].decode(), size))
                        self.on_request()
                    (store if end is request else request).sendall(data)
