"""A real gRPC server whose methods a test supplies, for faults that the real services do not make on cue."""

import importlib
from contextlib import contextmanager

from clipmatch_services.hosting.host import new_server


@contextmanager
def scripted(service, options=(), **methods):
    stubs = importlib.import_module(f"clipmatch.v1.{service}_pb2_grpc")
    servicer = getattr(stubs, f"{service.title()}ServiceServicer")()
    vars(servicer).update(methods)
    server = new_server([], [], options)
    getattr(stubs, f"add_{service.title()}ServiceServicer_to_server")(servicer, server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        server.stop(None).wait()
