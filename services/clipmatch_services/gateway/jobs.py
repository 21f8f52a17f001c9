"""Long work on a library, done in the background, so that it outlasts the call that asked for it.

A job is an iterator of steps. Each step asks the library what is still missing, does a little of it, stores the result
and yields the progress. So the library is a job's only state: after a kill, the same job does just what is left.
"""

import logging
import threading
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import grpc

from clipmatch.errors import ClipmatchError
from clipmatch.rpc.scope import Scope, current_scope
from clipmatch.rpc.status import error_of
from clipmatch.v1.gateway_pb2 import Progress
from clipmatch_services.common.wiring import Wiring
from clipmatch_services.gateway.progress import INTERVAL_SECONDS

MAX_STEPS_AT_ONCE = 2

logger = logging.getLogger("clipmatch")


@dataclass(frozen=True)
class Work:
    """What a job does. Callers that ask for equal work share one job."""

    collection: str
    output: str  # what it fills, such as a table; jobs with one output take turns, so that nothing is done twice
    selection: bytes = b""  # which videos it covers, in any form


@dataclass
class Job:
    work: Work
    steps: Iterator[Progress]
    scope: Scope = field(default_factory=lambda: Scope(queue="background"))  # it has no caller's deadline
    progress: Progress = field(default_factory=Progress)
    failure: ClipmatchError | None = None
    ended: threading.Event = field(default_factory=threading.Event)
    began: float = field(default_factory=time.monotonic)  # once it knew how much there is to do

    @property
    def seconds_left(self) -> float:
        """At its pace so far, or 0 if it has none yet."""
        done, total = self.progress.done, self.progress.total
        return (time.monotonic() - self.began) * (total - done) / done if done else 0.0

    def follow(self) -> Iterator[Progress]:
        """Its progress until it ends. A caller that gives up stops following, and the job goes on."""
        caller = current_scope.get() or Scope()
        while not self.ended.is_set():
            caller.sleep(0)
            yield self.progress
            self.ended.wait(INTERVAL_SECONDS)
        if self.failure:
            raise type(self.failure)(str(self.failure), self.failure.reason)


class Jobs:
    def __init__(self, wiring: Wiring) -> None:
        self._lifetime = wiring.lifetime
        self._workers = wiring.cleanup.enter_context(ThreadPoolExecutor(MAX_STEPS_AT_ONCE, "clipmatch-job"))
        self._jobs: dict[Work, Job] = {}
        self._turns: dict[tuple[str, str], deque[Job]] = {}  # for each output; the first is the one at work
        self._lock = threading.Lock()

    def run(self, work: Work, steps: Iterator[Progress]) -> Iterator[Progress]:
        """Has the work done, and yields its progress meanwhile."""
        with self._lock:
            earlier = self._jobs.get(work)
        if earlier:  # it may be past its last look at the library, and miss a video that was added just now
            yield from earlier.follow()
        yield from self.start(work, steps).follow()

    def start(self, work: Work, steps: Iterator[Progress]) -> Job:
        """The job that does this work already, or else a new one."""
        self._lifetime.sleep(0)
        with self._lock:
            if work not in self._jobs:
                job = self._jobs[work] = Job(work, steps)
                self._lifetime.on_cancel(job.scope.cancel)
                turns = self._turns.setdefault((work.collection, work.output), deque())
                turns.append(job)
                if len(turns) == 1:
                    self._workers.submit(self._take_turn, turns)
            return self._jobs[work]

    def running(self, collection: str) -> list[Job]:
        with self._lock:
            return [job for work, job in self._jobs.items() if work.collection == collection]

    def _take_turn(self, turns: deque[Job]) -> None:
        """One step of the first job, after which the other jobs and outputs get theirs."""
        job = turns[0]
        goes_on = job.scope.run(lambda: _step(job))
        with self._lock:
            turns.rotate(-1)
            if not goes_on:
                turns.pop()
                self._end(job)
            while turns and self._lifetime.cause:
                turns[-1].failure = _explained(self._lifetime.cause, turns[-1])
                self._end(turns.pop())
            if turns:
                self._workers.submit(self._take_turn, turns)
            else:
                del self._turns[job.work.collection, job.work.output]

    def _end(self, job: Job) -> None:
        del self._jobs[job.work]
        self._lifetime.forget(job.scope.cancel)
        job.scope.cancel()  # any calls that a failure has left open
        job.ended.set()


def _step(job: Job) -> bool:
    try:
        job.scope.sleep(0)
        had_total, job.progress = job.progress.total, next(job.steps)
        job.began = job.began if had_total else time.monotonic()
    except StopIteration:
        return False
    except Exception as error:
        job.failure = _explained(job.scope.cause or error, job)
        fields = {"collection": job.work.collection, "output": job.work.output, "error": str(job.failure)}
        logger.info("job stopped", extra={"fields": fields})
        return False
    return True


def _explained(error: Exception, job: Job) -> ClipmatchError:
    if isinstance(error, ClipmatchError):
        return error
    if isinstance(error, grpc.RpcError):
        return error_of(error, "a service behind the gateway")
    logger.error("unexpected failure in the job for %s", job.work.output, exc_info=error)
    details = f"the gateway's log has the details of request {job.scope.request_id}"
    return ClipmatchError(f"A background job failed with {type(error).__name__}; {details}.")
