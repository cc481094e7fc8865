"""Every engine gives the same counts, and stays within its resource limits."""

import os
import threading

import numpy as np
import pytest
import ray

import distfish
from distfish.analyses.fishing.profiles import FishingBuilder
from distfish.core.tasks import Task
from distfish.engine import Scheduler
from distfish.engine.resources import get_core_limit
from distfish.engine.threads import ThreadEngine
from distfish.io.gene_sets.baits import read_baits
from distfish.options.preparation import PreparationOptions
from distfish.options.study import StudyOptions
from distfish.pipeline.context import open_validated_context
from tests.support import assert_tables_equal, run_pairs

OPTIONS = {"rounds": 30, "stability": True, "replicates": 1, "stability_rounds": 6, "iterate": 1}
TABLES = ("cfr", "tissues", "stability", "iterations", "embedding")
BUILDER = FishingBuilder(PreparationOptions())


@pytest.fixture(scope="module")
def expected(truth):
    return distfish.fish(truth.tissues, bait=truth.bait, workers=1, **OPTIONS)


@pytest.mark.parametrize(("workers", "batch"), [(1, 7), (3, 2), (2, None)])
@pytest.mark.slow
def test_counts_do_not_depend_on_engine_workers_or_batch(truth, expected, engine, workers, batch):
    options = {"engine": engine, "workers": workers, "batch_rounds": batch} | OPTIONS
    assert_tables_equal(distfish.sweep(truth.tissues, bait=truth.bait, **options), expected, TABLES)


@pytest.mark.slow
def test_whole_plans_in_tasks_give_the_same_tables(truth, expected, engine, monkeypatch):
    monkeypatch.setattr("distfish.engine.delegation.MAX_STEPPED_COUNT", 0)
    tasks, handle = [], Scheduler._on_task_done
    monkeypatch.setattr(Scheduler, "_on_task_done", lambda *args: tasks.append(handle(*args)))
    results = distfish.sweep(truth.tissues, bait=truth.bait, engine=engine, **OPTIONS)
    assert_tables_equal(results, expected, expected.tables)
    assert len(tasks) == 2 * len(truth.tissues) + 1  # A plan and a part for each, and the pool.


@pytest.mark.slow
def test_several_plans_in_a_task_are_stored_and_fail_independently(
    truth, engine, monkeypatch, tmp_path
):
    others = list(truth.tissues["tissue_1"].index.difference(truth.bait + truth.planted))
    baits = {"real": truth.bait, "absent": ["X1", "X2", "X3"], "large": others[:1800]}
    baits |= {f"random_{n}": others[n::300] for n in range(3)}
    options = {"bait": baits, "rounds": 5, "permutations": 1, "whole_bait": True}
    expected = distfish.fish(truth.tissues, **options)
    monkeypatch.setattr("distfish.pipeline.stages.choose_batch_size", lambda *_: 4)
    for _ in range(2):
        results = distfish.sweep(truth.tissues, engine=engine, out=tmp_path, **options)
        assert_tables_equal(results, expected, expected.tables)
    assert set(results.tissues["status"]) == {"fished", "unfishable", "skipped", "failed"}


def test_counts_do_not_depend_on_the_order_of_rows_columns_or_bait(truth, expected):
    shuffled = {
        name: table.sample(frac=1, random_state=0).sample(frac=1, axis=1, random_state=0)
        for name, table in reversed(truth.tissues.items())
    }
    assert_tables_equal(distfish.fish(shuffled, bait=truth.bait[::-1], **OPTIONS), expected, TABLES)


def test_the_seed_changes_the_counts(truth, expected):
    assert not distfish.fish(truth.tissues, bait=truth.bait, seed=1, **OPTIONS).cfr.equals(
        expected.cfr
    )


def test_a_failing_task_fails_only_its_pair(truth, engine):
    def make_plan(info, bait):
        divisor = 0 if info.tissue == "tissue_1" else 2
        task = Task(
            "sum", lambda arrays, n: arrays["profiles"].flags.writeable + 4 // n, (divisor,)
        )
        return (yield [task] * 5)["sum"]

    with open_validated_context(
        truth.tissues, read_baits(truth.bait), StudyOptions(engine=engine)
    ) as context:
        outcomes = {
            result.job.source.name: result for result in run_pairs(context, BUILDER, make_plan)
        }
    assert type(outcomes.pop("tissue_1").error) is ZeroDivisionError
    assert [result.output for result in outcomes.values()] == [10, 10]


def test_running_plans_and_open_tissues_are_bounded(truth, monkeypatch):
    plans, loaded, peak_counts = set(), set(), np.zeros(2, int)
    load_tissue = ThreadEngine.load_tissue
    monkeypatch.setattr(
        ThreadEngine, "load_tissue", lambda s, t, *a: loaded.add(t.name) or load_tissue(s, t, *a)
    )
    monkeypatch.setattr(ThreadEngine, "release", lambda s, name, builder: loaded.remove(name))

    def make_plan(info, bait):
        plans.add((info.tissue, bait))
        np.maximum(peak_counts, [len(plans), len(loaded)], out=peak_counts)
        yield [Task(0, len, ())]
        plans.remove((info.tissue, bait))

    tissues = {f"t{n}": truth.tissues["tissue_2"] for n in range(8)}
    baits = {f"b{n}": truth.bait for n in range(40)}
    with open_validated_context(tissues, read_baits(baits), StudyOptions(workers=1)) as context:
        assert sum(result.error is None for result in run_pairs(context, BUILDER, make_plan)) == 320
    assert peak_counts.tolist() == [4, 2]


def test_an_interrupt_stops_the_threads(truth):
    calls = []

    def make_plan(info, bait):
        if calls:
            raise KeyboardInterrupt
        yield [Task(0, lambda arrays: calls.append(1) or threading.Event().wait(0.01), ())] * 50

    baits = {f"b{n}": truth.bait for n in range(100)}
    with (
        pytest.raises(KeyboardInterrupt),
        open_validated_context(
            truth.tissues, read_baits(baits), StudyOptions(workers=2)
        ) as context,
    ):
        list(run_pairs(context, BUILDER, make_plan))
    assert len(calls) <= 50
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("distfish")]


def test_a_session_prepares_each_tissue_once(truth, expected, monkeypatch):
    calls, prepare = [], FishingBuilder.__call__
    monkeypatch.setattr(FishingBuilder, "__call__", lambda *a: calls.append(1) or prepare(*a))
    with distfish.Session(truth.tissues, engine="threads", rounds=30) as session:
        session.fish(truth.planted)
        assert_tables_equal(session.fish(truth.bait, **OPTIONS), expected, TABLES)
        with pytest.raises(distfish.InputError, match="Give factors when the session is made"):
            session.fish(truth.bait, factors=2)
    assert len(calls) == 3


@pytest.mark.ray
@pytest.mark.slow
def test_a_session_uses_the_users_ray_and_leaves_it_running(
    truth, expected, private_ray, monkeypatch
):
    with distfish.Session(truth.tissues, rounds=30) as session:
        session.fish(truth.planted)
        # The actors hold the datasets now.
        monkeypatch.setattr("distfish.atlas.storage.AtlasSource.load_expression", None)
        assert_tables_equal(session.fish(truth.bait, **OPTIONS), expected, TABLES)
    assert ray.get(ray.remote(lambda: 7).remote()) == 7


def test_a_tissue_that_cannot_fit_is_refused_with_the_estimate(truth, monkeypatch):
    monkeypatch.setattr("distfish.engine.threads.get_memory_limit", lambda: 1_000_000)
    with pytest.raises(distfish.ResourceError, match=r"needs about 0\.01\d* GB"):
        distfish.fish(truth.tissues, bait=truth.bait)


def test_slurm_limits_the_cores(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    assert get_core_limit() == 1


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")
def test_affinity_limits_the_cores():
    mask = os.sched_getaffinity(0)
    try:
        os.sched_setaffinity(0, {min(mask)})
        assert get_core_limit() == 1
    finally:
        os.sched_setaffinity(0, mask)


def test_open_tissues_are_bounded_by_memory_that_is_estimated_once(truth, monkeypatch):
    estimates, loaded, peak_counts = [], set(), []
    load_tissue = ThreadEngine.load_tissue
    monkeypatch.setattr(
        ThreadEngine, "load_tissue", lambda s, t, *a: loaded.add(t.name) or load_tissue(s, t, *a)
    )
    monkeypatch.setattr(ThreadEngine, "release", lambda s, name, builder: loaded.remove(name))
    monkeypatch.setattr("distfish.engine.threads.get_memory_limit", lambda: 5 * 10**9)
    monkeypatch.setattr(
        "distfish.engine.scheduler.estimate_peak_bytes", lambda *_: estimates.append(1) or 10**9
    )

    def make_plan(info, bait):
        peak_counts.append(len(loaded))
        yield [Task(0, len, ())] * 20

    tissues = {f"t{n}": truth.tissues["tissue_2"] for n in range(8)}
    with open_validated_context(
        tissues, read_baits(truth.bait), StudyOptions(workers=4)
    ) as context:
        assert sum(result.error is None for result in run_pairs(context, BUILDER, make_plan)) == 8
    assert max(peak_counts) == max(peak_counts[4:]) == 2
    assert len(estimates) == 8
