"""Advance a plan as its tasks finish, whether on the driver or inside another task."""

from collections.abc import Callable
from typing import Any

from distfish.core.tasks import Arrays, Plan, Task


class PlanInterpreter[Output]:
    """The state of one plan. ``tasks`` is its current step, and is empty once it has ended."""

    output: Output

    def __init__(self, plan: Plan[Output]) -> None:
        """Start ``plan``, and run it until it yields its first tasks or ends."""
        self._plan = plan
        self.error: Exception | None = None
        self._advance_plan(plan.send, None)

    def add_result(self, task: Task, result: Any) -> None:
        """Record the ``result`` of ``task``, summing the results of tasks with the same key.

        After the last task of the current step, resume the plan with the results by key.
        """
        if task.key in self._results:
            result = self._results[task.key] + result
        self._results[task.key] = result
        self._remaining_count -= 1
        if self._remaining_count == 0:
            self._advance_plan(self._plan.send, self._results)

    def raise_error(self, error: BaseException) -> None:
        """Abandon the current step, and raise ``error`` in the plan, which may handle it."""
        self._advance_plan(self._plan.throw, error)

    def _advance_plan(self, resume: Callable[[Any], list[Task]], argument: Any) -> None:
        """Resume the plan, and set ``tasks`` to its next non-empty step.

        ``resume`` is the plan's ``send`` or ``throw``, and is called with ``argument``. If the plan
        ends, ``tasks`` is empty, and ``output`` or ``error`` is set.
        """
        tasks: list[Task] = []
        try:
            tasks = resume(argument)
            while not tasks:
                tasks = self._plan.send({})
        except StopIteration as stop:
            self.output = stop.value
        except Exception as error:
            self.error = error
        self.tasks = list(tasks)  # A new list, whose identity distinguishes this step.
        self._results: dict[Any, Any] = {}
        self._remaining_count = len(tasks)


def run_plan[Output](arrays: Arrays, plan: Plan[Output]) -> Output:
    """Run all tasks of ``plan`` on ``arrays`` in this thread, and return its output."""
    interpreter = PlanInterpreter(plan)
    while interpreter.tasks:
        try:
            for task in interpreter.tasks:
                interpreter.add_result(task, task.run(arrays))
        except Exception as error:
            interpreter.raise_error(error)
    if interpreter.error is not None:
        raise interpreter.error
    return interpreter.output
