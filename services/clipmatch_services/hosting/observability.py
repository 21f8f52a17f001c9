"""Prometheus metrics, and a line of JSON in the log for every call."""

import json
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from prometheus_client import Counter, Gauge, Histogram

from clipmatch.errors import CancelledError, ClipmatchError
from clipmatch.rpc.scope import current_scope
from clipmatch_services.hosting.interceptor import Call, logger

_BUCKETS = (0.005, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300, 1800)

CALL_SECONDS = Histogram(
    "clipmatch_call_seconds", "Time from a call's arrival to its end.", ["service", "method", "code"], buckets=_BUCKETS
)
CALL_CPU_SECONDS = Counter("clipmatch_call_cpu_seconds", "CPU time on the calls' own threads.", ["service", "method"])
CALLS_OPEN = Gauge("clipmatch_calls_open", "Calls that are running or waiting.", ["service", "method"])
CANDIDATES_ENTERED = Counter("clipmatch_candidates_entered", "Candidates that entered a matching stage.", ["stage"])
CANDIDATES_PRUNED = Counter("clipmatch_candidates_pruned", "Candidates that a matching stage dropped.", ["stage"])


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        scope = current_scope.get()
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            "request_id": scope and scope.request_id,
            "traceback": record.exc_info and self.formatException(record.exc_info),
            **getattr(record, "fields", {}),
        }
        return json.dumps({key: value for key, value in line.items() if value is not None})


def log_json_lines() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    for name in ("clipmatch", "clipmatch_services"):
        logging.getLogger(name).setLevel(logging.INFO)


@contextmanager
def monitored(call: Call) -> Iterator[None]:
    started, cpu_before = time.monotonic(), time.thread_time()
    fields: dict[str, object] = {"service": call.service, "method": call.method, "request_id": call.scope.request_id}
    code = CancelledError.code  # a stream that its caller left is dropped without an error
    if call.service == "matching":
        call.on_response.append(_count_candidates)
    try:
        with CALLS_OPEN.labels(call.service, call.method).track_inprogress():
            yield
        code = "OK"
    except ClipmatchError as error:
        code = error.code
        fields |= {"reason": error.reason, "error": str(error)}
        raise
    finally:
        seconds = time.monotonic() - started
        CALL_SECONDS.labels(call.service, call.method, code).observe(seconds)
        CALL_CPU_SECONDS.labels(call.service, call.method).inc(max(time.thread_time() - cpu_before, 0))
        logger.info("call", extra={"fields": fields | {"code": code, "seconds": round(seconds, 4)}})


def _count_candidates(response: Any) -> None:
    for stage in response.report.stages if hasattr(response, "report") else ():
        CANDIDATES_ENTERED.labels(stage.stage).inc(stage.entered)
        CANDIDATES_PRUNED.labels(stage.stage).inc(max(stage.entered - stage.left, 0))
