"""Run the plans of analyses on threads or on Ray. This is the only package that imports Ray."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from distfish.engine.base import Engine
from distfish.engine.cluster import connect_ray
from distfish.engine.resources import get_core_limit
from distfish.engine.scheduler import PlanResult, Scheduler
from distfish.engine.threads import ThreadEngine
from distfish.options.execution import ExecutionOptions
from distfish.system.signals import exit_on_termination_signal

__all__ = ["Engine", "PlanResult", "Scheduler", "start_engine"]


@contextmanager
def start_engine(options: ExecutionOptions, default_engine: str) -> Iterator[Engine]:
    """Yield the engine that ``options`` select, or else ``default_engine`` ("ray" or "threads").

    All of its work stops on exit.
    """
    with exit_on_termination_signal():
        if options.address or (options.engine or default_engine) == "ray":
            with connect_ray(options.address, options.workers) as is_private:
                from distfish.engine.distributed import RayEngine  # It imports Ray.

                with closing(RayEngine(is_private, options.workers)) as ray_engine:
                    if is_private:
                        ray_engine.warm_up()
                    yield ray_engine
        else:
            with closing(ThreadEngine(options.workers or get_core_limit())) as thread_engine:
                yield thread_engine
