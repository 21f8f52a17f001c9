"""Runs the services: as a server, or embedded in the caller's process."""

import os

# ONNX Runtime reports to its maker unless this is set before it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
