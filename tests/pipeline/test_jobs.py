"""The generator that runs a stage for the bait sets of one job."""

import pandas as pd
import pytest

from distfish import InputError
from distfish.analyses.specification import Stage
from distfish.core.tasks import BaitIndices, TissueInfo, await_task
from distfish.engine.interpreter import run_plan
from distfish.pipeline.jobs import BaitRequest, run_job
from distfish.pipeline.status import UnusableBaitError
from distfish.store.stage_inputs import StoreUnreachableError

INFO = TissueInfo("liver", pd.DataFrame(), (), {}, dict.fromkeys("ab", BaitIndices([], {})))
RECORDS = {"liver": {"tissues": {"status": "done", "reason": "", "length": 0}}}


def measure_name(_arrays, name):
    if name == "broken":
        raise InputError("It is broken.")
    return len(name)


def plan_length(_parameters, _info, bait_set, _aggregated):
    length = yield from await_task(measure_name, bait_set)
    return {"tissues": pd.DataFrame({"length": [length]}), "genes": pd.DataFrame()}


def test_skipped_and_failed_bait_sets_keep_only_their_status_and_spare_the_others():
    skip_error = UnusableBaitError("Too small.")
    requests = [
        BaitRequest("tiny", RECORDS, skip_error),
        BaitRequest("broken", RECORDS),
        BaitRequest("valid", RECORDS),
    ]
    output = run_plan({}, run_job(Stage(plan=plan_length), None, INFO, requests))
    tiny, broken, valid = output.results["pairs"].values()
    assert (list(tiny), tiny["tissues"]["status"]) == (["tissues"], "skipped")
    assert (list(broken), broken["tissues"]["reason"]) == (["tissues"], "It is broken.")
    assert (set(valid), valid["tissues"]["length"]) == ({"tissues", "genes"}, 5)
    assert (output.success_count, output.first_error) == (1, skip_error)
    assert not output.results["overall"]


def test_aggregation_receives_only_the_finished_tissues():
    statuses = {"lung": "failed", "liver": "fished", "skin": "skipped", "fat": "unfishable"}
    inputs = {"tissues": {name: pd.DataFrame({"status": [s]}) for name, s in statuses.items()}}
    stage = Stage(aggregate=lambda _parameters, _bait_set, tissues: {"names": list(tissues)})
    request = BaitRequest("a", {}, load_inputs=lambda: inputs, is_overall=True)
    output = run_plan({}, run_job(stage, None, None, [request]))
    assert output.results["overall"] == {("a", "all"): {"names": ["fat", "liver"]}}


def test_an_unreachable_store_ends_the_job_so_that_the_driver_can_supply_the_inputs():
    def load_inputs():
        raise StoreUnreachableError

    request = BaitRequest("a", {}, load_inputs=load_inputs)
    with pytest.raises(StoreUnreachableError):
        run_plan({}, run_job(Stage(aggregate=dict), None, None, [request]))


def test_a_batch_completes_its_pairs_and_sees_only_its_bait_sets():
    def run_batch(_arrays, _parameters, info):
        return {
            name: ({"liver": {"length": 7}}, {"seen": list(info.bait_sets)})
            for name in info.bait_sets
        }

    request = BaitRequest("b", RECORDS, is_overall=True)
    results = run_plan({}, run_job(Stage(run_batch=run_batch), None, INFO, [request])).results
    assert results["pairs"]["b", "liver"]["tissues"]["length"] == 7
    assert results["overall"] == {("b", "all"): {"seen": ["b"]}}
