"""The gRPC plumbing that the SDK and the services share."""

import os

# Otherwise gRPC notes on standard error each connection that a server ends, as embedded services do when they close.
os.environ.setdefault("GRPC_VERBOSITY", "ERROR")
