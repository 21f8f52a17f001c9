"""Long work that goes on while the user looks at something else."""

import threading
from collections.abc import Callable

from clipmatch.errors import ClipmatchError
from clipmatch.rpc.scope import Scope


class Job:
    def __init__(self, work: Callable[["Job"], None]) -> None:
        """Starts the work, which reports to the job that it is given."""
        self.share = 0.0  # done so far
        self.problem = ""  # why it ended early
        self.is_running = True
        self.scope = Scope()
        threading.Thread(target=self._run, args=(work,), name="clipmatch-page-job", daemon=True).start()

    def report(self, done: float, total: float) -> None:
        self.share = min(done / total, 1) if total else 0

    def stop(self) -> None:
        self.scope.cancel()

    def _run(self, work: Callable[["Job"], None]) -> None:
        try:
            self.scope.run(lambda: work(self))
        except ClipmatchError as error:
            self.problem = "It was stopped." if self.scope.cause else str(error)
        except Exception:
            self.problem = "It failed. The terminal of `clipmatch ui` shows why."
            raise
        finally:
            self.is_running = False
