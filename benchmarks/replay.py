"""Jobs that take almost no time, so that two cores load a driver as thousands of cores would.

Each worker computes the first bait set of each kind once for each stage. For all others it returns
a copy of those results, under the requested names. A bait set's kind is the first word of its name.
"""

from collections import defaultdict
from typing import Any

import pyarrow as pa
from pyarrow.parquet import read_metadata

from distfish.analyses.fishing.analysis import FISH
from distfish.analyses.specification import Stage
from distfish.core.schemas import OVERALL, Pair
from distfish.core.tasks import Plan, TissueInfo
from distfish.pipeline.jobs import BaitRequest, JobOutput, run_job, serialize_output
from distfish.store.encoding import EncodedResults
from distfish.store.ledger import Kind
from distfish.store.parquet import concat_tables

_TEMPLATES: dict[tuple[str, Kind], EncodedResults] = {}
"""This process's computed results, by kind of bait set and kind of result."""


def replay_job(
    stage: Stage[Any], parameters: Any, info: TissueInfo | None, requests: list[BaitRequest]
) -> Plan[JobOutput]:
    """Return an output like that of `run_job` for a stage of `fish`, from cached results.

    The partitions are already Parquet bytes, so the task must be able to reach the run's directory.
    """
    kind: Kind = "overall" if stage.aggregate else "pairs"
    templates = {}
    for request in requests:
        key = (request.bait_set.split()[0], kind)
        if key not in _TEMPLATES:
            output = yield from run_job(stage, parameters, info, [request])
            if output.first_error:
                raise output.first_error
            results = serialize_output(FISH.tables, None, output).results[kind]
            assert isinstance(results, EncodedResults)
            _TEMPLATES[key] = results
        tissue = info.tissue if info and kind == "pairs" else OVERALL
        templates[request.bait_set, tissue] = _TEMPLATES[key]
    return JobOutput({kind: _copy_results(templates)}, len(requests))


def _copy_results(templates: dict[Pair, EncodedResults]) -> EncodedResults:
    """Return the results of all pairs in `templates`, each a renamed copy of its template."""
    partitions: dict[Pair, dict[str, Any]] = {}
    tables = defaultdict(list)
    seen_names: set[str] = set()
    for (bait_set, tissue), template in templates.items():
        (files,) = template.partitions.values()
        partitions[bait_set, tissue] = {}
        for name, content in files.items():
            assert isinstance(content, bytes)
            # As in `encode_results`, only a job's first pair has files without rows.
            if name not in seen_names or read_metadata(pa.BufferReader(content)).num_rows:
                # Without a copy, pickle would send equal contents only once.
                partitions[bait_set, tissue][name] = bytes(bytearray(content))
        seen_names.update(files)
        keys = {"bait_set": bait_set}
        if tissue != OVERALL:
            keys["tissue"] = tissue
        for name, table in template.shared.items():
            for index, (column, value) in enumerate(keys.items()):
                table = table.set_column(index, column, pa.repeat(value, len(table)))
            tables[name].append(table)
    combined = {name: concat_tables(copies).combine_chunks() for name, copies in tables.items()}
    return EncodedResults(partitions, combined, {})
