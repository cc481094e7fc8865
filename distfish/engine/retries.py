"""The retry policy for Ray's failures.

Ray's built-in retries are disabled: it retries out-of-memory kills indefinitely, and counts an
actor's restarts over a whole sweep, however much work succeeded between them.
"""

from collections.abc import Callable

from ray import exceptions

from distfish.core.errors import ResourceError

MAX_RETRIES = 10
MAX_MEMORY_RETRIES = 4
_MEMORY_GROWTH = 4
_LOSS_ERRORS = (
    exceptions.LocalRayletDiedError,
    exceptions.NodeDiedError,
    exceptions.ObjectLostError,
    exceptions.RayActorError,
    exceptions.WorkerCrashedError,
)


def unwrap_error(error: BaseException) -> BaseException:
    """Return the exception inside a ``RayTaskError``, or else ``error`` itself.

    Ray wraps both a task's exceptions and failures to fetch its arguments.
    """
    return error.cause if isinstance(error, exceptions.RayTaskError) else error


class RetryState:
    """The failure counts of one task or dataset build. ``tissue`` names it in messages."""

    def __init__(self, tissue: str, warn: Callable[[str], None]) -> None:
        """Start with no failures. ``tissue`` names the work in messages; ``warn`` logs them."""
        self._tissue = tissue
        self._warn = warn
        self._loss_count = self._kill_count = 0

    def scale_memory(self, estimated_bytes: int) -> int:
        """Return the bytes to request: ``estimated_bytes``, increased for each out-of-memory kill.

        With a larger request, Ray runs fewer other tasks on the same node.
        """
        return int(estimated_bytes * _MEMORY_GROWTH**self._kill_count)

    def record_failure(self, error: BaseException) -> None:
        """Count ``error``, and return if the work should be retried.

        Out-of-memory kills and lost processes, nodes or objects are retried up to a limit, and then
        raise ``ResourceError``. Any other error is raised at once.
        """
        cause = unwrap_error(error)
        if isinstance(cause, exceptions.OutOfMemoryError):
            self._kill_count += 1
            if self._kill_count > MAX_MEMORY_RETRIES:
                raise ResourceError(
                    f"Ray killed the work on {self._tissue} {self._kill_count} times, as its "
                    "node ran out of memory.",
                    "Use nodes with more memory, or a lower --workers.",
                ) from cause
            self._warn(f"A node ran out of memory for {self._tissue}. Trying again.")
        elif isinstance(cause, _LOSS_ERRORS):
            self._loss_count += 1
            if self._loss_count > MAX_RETRIES:
                raise ResourceError(
                    f"The work on {self._tissue} lost its process or node {self._loss_count} "
                    f"times. A lack of memory is the usual reason. Ray says: {cause}"
                ) from cause
        else:
            raise cause
