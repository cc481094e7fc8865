"""Known gene sets in real single cells, and negative controls made from those cells."""

from collections.abc import Iterator
from typing import Any

import anndata
import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from sklearn.metrics import average_precision_score

import distfish
from tests.support.controls import get_data_directory

BAITS = {
    "interferon": "ISG15 IFI6 MX1 IFIT1 IFIT3 OAS1 IRF7 IFI44L",
    "MHC-II": "HLA-DRA HLA-DRB1 HLA-DPA1 HLA-DPB1 CD74",
    "ribosome": "RPL3 RPL10 RPL11 RPL13 RPL32 RPS3 RPS6 RPS12 RPS14 RPS18",
    "cytotoxic": "NKG7 GZMB PRF1 GNLY CST7 GZMA",
    "cell cycle": "STMN1 TUBB HMGB2 PCNA MCM7 TOP2A MKI67 CDK1",
}
CYTOTOXIC_GENES = (
    f"{BAITS['cytotoxic']} GZMH GZMM CTSW FGFBP2 KLRD1 KLRF1 SPON2 CCL4 CLIC3 FCGR3A HOPX CD247 "
    "SRGN XCL2"
)
"""Model-labelled."""
TASKS = [
    ("pbmc3k", ["CD14+ Mono"], ["interferon", "MHC-II", "ribosome"]),
    ("pbmc3k", ["B"], ["MHC-II", "ribosome"]),
    ("pbmc3k", ["CD8 T", "NK"], ["cytotoxic"]),
    ("kang2k", ["CD14+ Monocytes"], ["interferon", "MHC-II"]),
    ("kang_donors", ["CD4 T cells"], ["interferon"]),
    ("zheng_sorted", ["CD34+"], ["cell cycle", "ribosome"]),
]


def read_cell_types(dataset: str, cell_types: list[str]) -> Any:
    """Return the cells of `cell_types` in the test `dataset`, as an AnnData of one cell type."""
    cells = anndata.read_h5ad(get_data_directory() / f"cells/{dataset}.h5ad")
    cells = cells[cells.obs["cell_type"].isin(cell_types)].copy()
    cells.obs["cell_type"] = " and ".join(cell_types)
    return cells


def mark_members(bait_set: str, genes: pd.Series) -> pd.Series:
    """Return a mask of the `genes` that belong to the reference gene set of `bait_set`."""
    lines = (get_data_directory() / "genesets/h.all.v7.0.symbols.gmt").read_text().splitlines()
    sets = {name: symbols for name, _, *symbols in (line.split("\t") for line in lines)}
    patterns = {"MHC-II": r"HLA-D\w+", "ribosome": r"RP[LS](\d+[AXY]?|P\d|A)"}
    if bait_set in patterns:
        return genes.str.fullmatch(patterns[bait_set])
    if bait_set == "cytotoxic":
        return genes.isin(CYTOTOXIC_GENES.split())
    keywords = ["INTERFERON"] if bait_set == "interferon" else ["E2F", "G2M"]
    return genes.isin(
        [gene for name in sets for keyword in keywords if keyword in name for gene in sets[name]]
    )


def compute_precision(bait_set: str, ranking: pd.DataFrame) -> float:
    """Return the average precision of `ranking` for the reference gene set of `bait_set`."""
    symbols = ranking["symbol"].fillna(ranking["gene"])
    return average_precision_score(mark_members(bait_set, symbols), -ranking["rank"])


def score_known_sets(**options: Any) -> Iterator[dict[str, Any]]:
    """Yield the average precision of fishing and of ranking, for each bait set in `TASKS`."""
    for dataset, cell_types, bait_sets in TASKS:
        with distfish.Session(
            read_cell_types(dataset, cell_types), progress=False, **options
        ) as session:
            for bait_set in bait_sets:
                bait = BAITS[bait_set].split()
                fish_results = session.fish(bait, rounds=100, force=True)
                ranking = session.rank(bait).ranking
                yield {
                    "cells": f"{dataset} {cell_types[0]}",
                    "task": bait_set,
                    "fishable": fish_results.tissues["fishable"].item(),
                    "fishing": compute_precision(bait_set, fish_results.cfr),
                    "rank": compute_precision(
                        bait_set, ranking[ranking["tissue"] == ranking["tissue"].iat[0]]
                    ),
                }


def simulate_null_counts(cells: Any, samples: Any, seed: int = 0) -> Any:
    """Return `cells` with Poisson counts that depend only on the cell's depth and its sample.

    `samples`, shape (cell_count,), has each cell's sample label.
    """
    counts = cells.X.toarray()
    for sample in np.unique(samples):
        sample_counts = counts[samples == sample]
        rates = np.outer(sample_counts.sum(axis=1), sample_counts.sum(axis=0) / sample_counts.sum())
        seed += 1
        counts[samples == sample] = np.random.default_rng(seed).poisson(rates)
    return anndata.AnnData(csr_array(counts), cells.obs, cells.var)


def make_abundance_baits(cells: Any, bait_count: int, bait_size: int = 8) -> dict[str, list[str]]:
    """Return baits of equally abundant genes, from the most abundant to the rarest expressed."""
    expressed = cells[:, np.asarray((cells.X > 0).mean(axis=0)).ravel() >= 0.06]
    genes = expressed.var_names[np.argsort(-np.asarray(expressed.X.sum(axis=0)).ravel())]
    starts = (np.linspace(0, 1, bait_count) ** 2 * (len(genes) - bait_size)).astype(int)
    return {f"from {start}": list(genes[start : start + bait_size]) for start in starts}
