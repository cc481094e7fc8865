"""Sessions and functions give the same results when several threads call them."""

import threading
from functools import partial

import pytest
from threadpoolctl import threadpool_info

import distfish
from tests.support import assert_tables_equal

TIMEOUT_SECONDS = 150


@pytest.fixture(scope="module")
def study():
    return distfish.simulate(tissues=2, silent=0, genes=600, samples=40, planted=15, modules=2)


@pytest.fixture(scope="module")
def expected(study):
    """The results of `fish` and `rank`, called from the main thread."""
    fish_results = distfish.fish(study.tissues, bait=study.bait, rounds=20)
    return fish_results, distfish.rank(study.tissues, bait=study.bait)


def call_in_threads(*calls):
    """Return each call's result or exception. Daemon threads keep a hang from blocking pytest."""
    outcomes = {}
    barrier = threading.Barrier(len(calls))

    def run_call(call):
        barrier.wait()
        try:
            outcomes[call] = call()
        except BaseException as error:
            outcomes[call] = error

    threads = [threading.Thread(target=run_call, args=[call], daemon=True) for call in calls]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(TIMEOUT_SECONDS)
    return [outcomes.get(call, TimeoutError()) for call in calls]


def assert_outcomes(outcomes, expected):
    """Assert that each of `outcomes` is a `Results` with the main tables of its `expected` item."""
    for outcome, results in zip(outcomes, expected, strict=True):
        assert isinstance(outcome, distfish.Results), repr(outcome)
        assert_tables_equal(outcome, results, ["tissues", results.presenter.gene_table])


# The fixture `engine` would start Ray in advance. Here the calling threads must start it.
ENGINES = ["threads", pytest.param("ray", marks=[pytest.mark.ray, pytest.mark.slow])]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_session_is_thread_safe_and_outlives_its_calling_threads(study, expected, engine):
    with distfish.Session(study.tissues, engine=engine, workers=2, rounds=20) as session:
        calls = partial(session.fish, study.bait), partial(session.rank, study.bait)
        assert_outcomes(call_in_threads(*calls), expected)
        assert_outcomes(call_in_threads(*calls), expected)
        assert_outcomes([session.rank(study.bait)], expected[1:])


@pytest.mark.parametrize("engine", ENGINES)
def test_functions_are_thread_safe(study, expected, engine):
    options = {"bait": study.bait, "engine": engine, "workers": 2}
    outcomes = call_in_threads(
        partial(distfish.fish, study.tissues, rounds=20, **options),
        partial(distfish.rank, study.tissues, **options),
    )
    assert_outcomes(outcomes, expected)


def test_a_fork_waits_for_readers_and_limits_blas_to_one_thread():
    from distfish.engine.fork_guard import allow_forks, delay_forks

    events = []

    def record_blas_thread_counts():
        with allow_forks():
            libraries = [info for info in threadpool_info() if info["user_api"] == "blas"]
            events.append({library["num_threads"] for library in libraries})

    thread = threading.Thread(target=record_blas_thread_counts, daemon=True)
    with delay_forks():
        thread.start()
        thread.join(0.2)
        events.append("read")
    thread.join(TIMEOUT_SECONDS)
    assert events == ["read", {1}]
