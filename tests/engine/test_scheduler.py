"""The scheduler and the plan interpreter, on a thread engine and without any analysis."""

from dataclasses import dataclass

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from distfish import ResourceError
from distfish.core.tasks import Task, await_task
from distfish.engine import Scheduler
from distfish.engine.interpreter import run_plan
from distfish.engine.threads import ThreadEngine
from distfish.pipeline.context import FetchJob
from distfish.preparation.expression import Expression
from tests.support import make_labelled_array


@dataclass(frozen=True)
class ConstantSource:
    name: str
    value: float
    peak_bytes: int = 1
    gene_count: int = 2
    sample_count: int = 2

    def load_expression(self):
        if np.isnan(self.value):
            raise OSError("unreadable")
        return Expression(make_labelled_array(np.full((2, 2), self.value)))


def build_dataset(expression):
    return xr.Dataset({"values": expression.values})


def run_jobs(jobs):
    """Return the result of each job, in the order of `jobs`, and the total progress."""
    increments = []
    scheduler = Scheduler(ThreadEngine(2), build_dataset, {}, increments.append)
    results = {id(result.job): result for result in scheduler.run(jobs)}
    return [results[id(job)] for job in jobs], sum(increments)


def get_constant(_arrays, value):
    return value


def divide_by(_arrays, divisor):
    return 1 / divisor


def plan_steps(steps):
    outputs = []
    for step in steps:
        outputs.append((yield [Task(key, get_constant, (value,), 0.3) for key, value in step]))
    return outputs


def plan_recovery():
    try:
        yield [Task(0, divide_by, (0,)), *[Task(0, get_constant, (100,))] * 20]
    except ZeroDivisionError:
        return (yield [Task(0, get_constant, (1,))] * 3)


@given(st.lists(st.lists(st.tuples(st.integers(0, 2), st.integers()), max_size=12), max_size=4))
def test_results_are_summed_by_key_on_the_driver_and_inside_a_task(steps):
    expected = [{key: sum(v for k, v in step if k == key) for key, _ in step} for step in steps]
    (result,), progress = run_jobs([FetchJob(None, lambda _: plan_steps(steps))])
    assert result.output == run_plan({}, plan_steps(steps)) == expected
    assert progress == pytest.approx(1)


def test_a_plan_can_handle_a_task_error_and_gets_no_result_of_the_abandoned_step():
    (result,), _ = run_jobs([FetchJob(None, lambda _: plan_recovery())])
    assert result.output == run_plan({}, plan_recovery()) == {0: 3}


def test_run_plan_raises_an_unhandled_task_error():
    with pytest.raises(ZeroDivisionError):
        run_plan({}, await_task(divide_by, 0))


def test_errors_of_sources_and_tasks_end_only_their_jobs():
    def plan_sum(_info):
        return await_task(lambda arrays: arrays["values"].sum())

    readable, unreadable = ConstantSource("liver", 2), ConstantSource("lung", np.nan)
    results, progress = run_jobs(
        [
            FetchJob(unreadable, plan_sum),
            FetchJob(readable, lambda _: await_task(divide_by, 0)),
            FetchJob(readable, plan_sum),
            FetchJob(None, lambda _: await_task(len)),
        ]
    )
    assert [type(result.error) for result in results[:2]] == [OSError, ZeroDivisionError]
    assert [result.output for result in results] == [None, None, 8, 0]
    assert [result.info and result.info.tissue for result in results] == [
        None,
        "liver",
        "liver",
        None,
    ]
    assert progress == pytest.approx(4)


def test_a_source_that_exceeds_memory_is_refused_before_any_job_starts():
    started = []
    jobs = [
        FetchJob(ConstantSource("small", 1), started.append),
        FetchJob(ConstantSource("huge", 1, peak_bytes=10**18), started.append),
    ]
    with pytest.raises(ResourceError, match="Preparing huge"):
        run_jobs(jobs)
    assert not started
