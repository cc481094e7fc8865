"""Options that control where tasks run. None of them changes a result."""

from typing import Literal, Self

from pydantic import Field, model_validator

from distfish.options.base import Options


class ExecutionOptions(Options):
    """The engine and its resources."""

    engine: Literal["threads", "ray"] | None = None
    """Whether to compute on local threads or on Ray. The default is Ray for sweep and demo, or if
    --address is set, and threads otherwise."""
    address: str | None = None
    """Address of an existing Ray cluster to join: 'auto' or HOST:PORT. Without it, Ray starts a
    private cluster on this machine."""
    workers: int | None = Field(default=None, ge=1, le=100_000)
    """Number of CPU cores to use. The default is all available cores."""
    batch_rounds: int | None = Field(default=None, ge=1)
    """Number of fishing rounds per task. By default, a task takes about a quarter of a second."""
    progress: bool = True
    """Show a progress bar."""

    @model_validator(mode="after")
    def _check_engine(self) -> Self:
        """Raise ``ValueError`` if a Ray ``address`` is combined with the engine "threads"."""
        if self.address and self.engine == "threads":
            raise ValueError("--address joins a Ray cluster; leave out --engine=threads.")
        return self
