"""Helpers that several test modules share.

The submodules hold the simulators, scorers and browser drivers that benchmarks use too.
Benchmarks may import this package; no test imports `benchmarks`.
"""

import base64
import gzip
import json
import re
import subprocess
import sys
import time
from contextlib import suppress

import fsspec
import numpy as np
import pandas as pd
import psutil
import xarray as xr

import distfish
from distfish.pipeline.context import FetchJob

DISTFISH_COMMAND = [sys.executable, "-m", "distfish"]
CAPTURE_STDERR = {"stderr": subprocess.PIPE, "text": True}


def make_labelled_array(values, **covariates):
    """Return `values`, shape (gene_count, sample_count), with generated gene and sample names."""
    gene_count, sample_count = values.shape
    coords = {
        "gene": [f"g{n:05}" for n in range(gene_count)],
        "symbol": ("gene", [""] * gene_count),
        "sample": [f"s{n:05}" for n in range(sample_count)],
    }
    coords |= {f"covariate:{name}": ("sample", column) for name, column in covariates.items()}
    return xr.DataArray(np.asarray(values, np.float32), coords, ("gene", "sample"))


def assert_tables_equal(results, expected, tables=("cfr",)):
    """Assert that each of `tables` is non-empty, and exactly equal in `results` and `expected`."""
    for name in tables:
        assert len(expected.table(name))
        pd.testing.assert_frame_equal(results.table(name), expected.table(name), check_exact=True)


def get_summary(results):
    """Return the summary without its line breaks."""
    return " ".join(results.summary().split())


def read_report_parts(run):
    """Write the report of `run`, and return its embedded JSON parts by name."""
    with fsspec.open(distfish.report(run), encoding="utf-8", mode="r") as file:
        packed = re.findall(r'<script type="application/gzip" id="(.*?)">(.*?)<', file.read())
    return {name: json.loads(gzip.decompress(base64.b64decode(text))) for name, text in packed}


def read_report_text(run):
    """Return all the text that the report of `run` can show, with the IDs of its listed genes."""
    parts = read_report_parts(run)
    ids = parts.pop("genes")["ids"]
    lists = [gene_list for name in list(parts) if "lists" in name for gene_list in parts.pop(name)]
    del parts["run"]["terms"]
    listed_genes = [ids[index] for gene_list in lists for index in gene_list["genes"]]
    return json.dumps([parts, listed_genes], ensure_ascii=False)


def wait_until(condition, timeout=180):
    """Return the first true value of `condition()`. `timeout` stops a broken test from hanging."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"the condition was still false after {timeout} s"
        time.sleep(0.02)
    return value


def find_ray_processes(name, parent_pid=None):
    """Return the Ray workers under `parent_pid` that are running the task or actor `name`."""
    workers = []
    for process in psutil.Process(parent_pid).children(recursive=True):
        with suppress(psutil.Error):
            if " ".join(process.cmdline()).startswith(f"ray::{name}"):
                workers.append(process)
    return workers


def wait_for_exit(process, timeout=120):
    """Return the exit status and stderr of a `process` that was started with `CAPTURE_STDERR`."""
    try:
        stderr = process.communicate(timeout=timeout)[1]
    finally:
        process.kill()
    return process.returncode, stderr


def run_pairs(context, builder, plan):
    """Schedule `plan(info, bait)` for each bait set in each tissue, and return the results."""
    jobs = [
        FetchJob(tissue, lambda info, bait=bait: plan(info, bait))
        for tissue in context.ready_tissues
        for bait in context.bait_sets
    ]
    return context.schedule_jobs(jobs, builder)
