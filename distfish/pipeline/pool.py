"""The pool: several tissues as one source, for work that needs them all at once.

An analysis extracts a few arrays from each tissue, its *part*. Parts hold per-sample values, so
they last for one call only and are never written to the run.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np

from distfish.core.tasks import Arrays, DatasetBuilder, TissueInfo, derive_seed
from distfish.core.tissue import Tissue
from distfish.io.matrices.spill import wrap_write_errors
from distfish.io.matrices.split import hash_json
from distfish.preparation.duplicate_samples import parse_donors
from distfish.preparation.parts import TissueParts

POOL_BYTES_PER_VALUE = 14
"""The peak memory of building a pool's dataset, for each gene in each sample."""
_READER_THREAD_COUNT = 4


@dataclass(frozen=True, eq=False)
class Pool:
    """A ``DatasetSource`` that joins the parts of ``tissues``."""

    name: str
    tissues: Sequence[str]
    peak_bytes: int
    load_part: Callable[[str], Arrays] = field(repr=False)
    # No task copies the pool, so the engine reserves no memory for that.
    gene_count: int = 0
    sample_count: int = 0

    def load_expression(self) -> TissueParts:
        """Load the arrays that were extracted from each of the pool's tissues, by tissue name."""
        with ThreadPoolExecutor(_READER_THREAD_COUNT) as executor:
            parts = executor.map(self.load_part, self.tissues)
            return TissueParts(dict(zip(self.tissues, parts, strict=True)))


class PartCache:
    """The parts of one call's tissues. Only the driver reads them, and sends them to workers."""

    def __init__(self, directory: str | None, builder: DatasetBuilder | None) -> None:
        """Create an empty cache of the arrays that each tissue contributes to a pool.

        They are kept as files in ``directory``, or in memory if it is None. ``builder`` makes the
        datasets from which they are extracted, and affects only the names of pools.
        """
        self._directory = directory
        self._builder = builder
        self._parts: dict[str, Arrays] = {}
        self._keys: dict[str, str] = {}
        self._value_counts: dict[str, int] = {}

    def __contains__(self, name: str) -> bool:
        """Return whether the arrays of the tissue ``name`` have been added."""
        return name in self._keys

    def add(self, tissue: Tissue, info: TissueInfo, arrays: Arrays) -> None:
        """Cache ``arrays`` as the contribution of ``tissue`` to pools, in memory or in a file.

        Add the modality and, from its dataset's description ``info``, the gene ids and symbols and
        a hash of each sample's donor.
        """
        genes = {name: column.fillna("").to_numpy(str) for name, column in info.genes.items()}
        part = {**arrays, **genes, "donors": np.array(_hash_donors(tissue, info.samples))}
        part["modality"] = np.array(tissue.modality.value)
        self._keys[tissue.name] = hash_json([tissue.name, tissue.fingerprint])
        self._value_counts[tissue.name] = len(info.genes) * len(info.samples)
        if self._directory is None:
            self._parts[tissue.name] = part
            return
        path = os.path.join(self._directory, f"{self._keys[tissue.name]}.npz")
        with wrap_write_errors(path):
            np.savez(path, **part)

    def build_pool(self, names: Sequence[str]) -> Pool:
        """Return a dataset source that joins the cached tissues ``names``, loaded on demand."""
        # A session's engine caches a pool by name. The name is valid only in this process, since
        # the repr of a builder can contain the addresses of functions.
        digest = hash_json([repr(self._builder), *(self._keys[name] for name in names)])
        peak_bytes = POOL_BYTES_PER_VALUE * sum(self._value_counts[name] for name in names)
        return Pool(f"the pool {digest[:8]}", names, peak_bytes, self._load_part)

    def _load_part(self, name: str) -> Arrays:
        """Return the cached arrays of the tissue ``name``, from memory or from its file."""
        if self._directory is None:
            return self._parts[name]
        with np.load(os.path.join(self._directory, f"{self._keys[name]}.npz")) as file:
            return dict(file)


def _hash_donors(tissue: Tissue, samples: Sequence[str]) -> list[int]:
    """Return a hash of the donor of each of ``samples``, equal for one donor in all tissues.

    The donor comes from the sample table, else from the sample id, else is the id itself. Single
    cells and metacells get hashes that no other tissue shares.
    """
    if not tissue.modality.shares_samples:
        return [derive_seed(tissue.name, sample) for sample in samples]
    table_donors = dict(zip(tissue.samples, tissue.donors, strict=False))
    return [
        derive_seed(table_donors.get(sample) or id_donor or sample)
        for sample, id_donor in zip(samples, parse_donors(samples), strict=True)
    ]
