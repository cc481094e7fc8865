"""Decide whether the driver steps a plan, or one task runs it whole.

A driver that sums every batch of rounds keeps about a hundred cores busy. With more cores than
that, and as many plans, one plan need not be spread over several cores.
"""

import math
from collections.abc import Callable
from typing import Any

from distfish.core.tasks import Arrays, Plan, await_task
from distfish.engine.base import Engine
from distfish.engine.interpreter import run_plan

MAX_STEPPED_COUNT = 100
"""With more cores than this, and more plans, tasks run whole plans."""
AUTOSCALING_PLAN_COUNT = 2000
"""From this many plans on, a cluster that can grow counts as large, however small it starts."""
MAX_BATCH_SIZE = 32
_TASKS_PER_CORE = 4


def choose_batch_size(plan_count: int, get_engine: Callable[[], Engine]) -> int | None:
    """Return how many whole plans each task should run, or None to advance them on the driver.

    Tasks run whole plans only if ``plan_count`` and the core count both exceed
    ``MAX_STEPPED_COUNT``, or from ``AUTOSCALING_PLAN_COUNT`` plans on a cluster that can grow.
    """
    if plan_count <= MAX_STEPPED_COUNT:
        return None
    capacity = get_engine().get_capacity()
    will_grow = math.isinf(capacity.node_memory) and plan_count >= AUTOSCALING_PLAN_COUNT
    if capacity.core_count <= MAX_STEPPED_COUNT and not will_grow:
        return None
    task_count = _TASKS_PER_CORE * max(capacity.core_count, MAX_STEPPED_COUNT)
    return max(1, min(MAX_BATCH_SIZE, plan_count // task_count))


def dispatch_plan[Output](
    batch_size: int | None,
    serialize: Callable[[Output], Output],
    make_plan: Callable[..., Plan[Output]],
    *arguments: Any,
) -> Plan[Output]:
    """Return the plan ``make_plan(*arguments)``, delegated to a worker if ``batch_size`` is set.

    A delegated plan has a single task, which runs the whole original plan and applies ``serialize``
    to its output. The numeric value of ``batch_size`` is not used.
    """
    if batch_size is None:
        return make_plan(*arguments)
    return await_task(_run_whole_plan, serialize, make_plan, *arguments)


def _run_whole_plan[Output](
    arrays: Arrays,
    serialize: Callable[[Output], Output],
    make_plan: Callable[..., Plan[Output]],
    *arguments: Any,
) -> Output:
    """Run the plan ``make_plan(*arguments)`` on ``arrays`` in this thread; serialize its output."""
    return serialize(run_plan(arrays, make_plan(*arguments)))
