"""A real S3 server on loopback: SeaweedFS, whose `weed` must be on PATH."""

import json
import os
import secrets
import subprocess
import time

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
