"""An atlas on disk or in an object store. `docs/reference/results.md` describes its format.

Arrays are named after their content and never change. A tissue's record is written last, so adding
a tissue is atomic, and concurrent writers of the same tissue do not conflict.
"""

import io
import json
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import xarray as xr

from distfish.core.diagnostics import deserialize_diagnostics, serialize_diagnostics
from distfish.core.errors import StoreError
from distfish.core.expression import Expression
from distfish.core.modality import Modality
from distfish.core.tasks import Arrays, Plan, Task, TissueInfo
from distfish.core.tissue import Provenance, Tissue
from distfish.core.tissue_names import unescape_tissue_name
from distfish.core.variables import make_dataset
from distfish.io.matrices.split import hash_json
from distfish.options.preparation import PreparationOptions
from distfish.preparation.cells import CELL_VARIABLES
from distfish.preparation.expression import build_expression, build_gene_coordinates
from distfish.preparation.pipeline import PREPARED_VARIABLES
from distfish.store.directory import SCRATCH_PREFIX, StorageDirectory
from distfish.store.manifest import get_versions, list_contents
from distfish.store.migration import migrate_atlas_record
from distfish.store.parquet import to_parquet
from distfish.system.files import is_path

FORMAT_VERSION = 2
MANIFEST_FILE = "_atlas.json"
_DIGEST_NAME = re.compile(r"[\da-f]{32}(\.json)?")
_TISSUE_KEYS = ("name", "fingerprint", "modality", "samples", "donors", "covariates")
_PROVENANCE_KEYS = ("orientation", "tables_digest", "groups", "units")


class CorruptAtlasError(StoreError):
    """A file of an atlas is missing, truncated or unreadable."""


def is_atlas(location: Any) -> bool:
    """Return whether `location` is the path or URI of a directory with an atlas manifest."""
    if not is_path(location):
        return False
    directory = StorageDirectory(location)
    return bool(directory.fs.isfile(directory.get_path(MANIFEST_FILE)))


@dataclass(frozen=True)
class StorableBuilder:
    """Builds a prepared tissue with the indices of its genes and samples in the input.

    An atlas stores these indices in place of names. `dropped` has, for each input gene, an index
    into the attribute `reasons`, or −1 if the gene is present.
    """

    preparation: PreparationOptions

    def __call__(self, expression: Expression) -> xr.Dataset:
        """Return the prepared dataset of `expression`, with the extra arrays that an atlas stores.

        `genes` and `samples` are the indices of its rows and columns in the input. `dropped` has,
        for each input gene, an index into the attribute `reasons`, or −1 if the gene was kept.
        """
        prepared = expression.get_prepared(self.preparation)
        gene_ids = expression.values["gene"].values
        dropped = pd.Series(prepared.attrs["dropped"], dtype=object).reindex(gene_ids)
        codes, reasons = pd.factorize(dropped)
        indices = {
            f"{axis}s": (axis, pd.Index(names).get_indexer(prepared[axis].values))
            for axis, names in (("gene", gene_ids), ("sample", expression.samples))
        }
        dataset = prepared.assign(indices | {"dropped": ("input_gene", codes.astype(np.int16))})
        return dataset.assign_attrs(reasons=list(reasons), genes=prepared.sizes["gene"])


def fetch_dataset(info: TissueInfo) -> Plan[tuple[Arrays, Mapping[str, Any]]]:
    """Return a plan whose output is a dataset's arrays and attributes, on the driver."""
    return (yield [Task("arrays", dict, ())])["arrays"], info.attributes


@dataclass(frozen=True, eq=False)
class AtlasSource:
    """The source of a tissue that an atlas stores."""

    atlas: Atlas
    directory: str
    """The directory of the tissue's arrays, relative to the atlas."""
    array_names: Sequence[str]
    read_options: Mapping[str, Any]
    """The options that the tissue was read with."""
    preparation: PreparationOptions | None = None
    """The preparation in use, which is loaded if the atlas stores it."""

    def load_arrays(self, tissue: Tissue) -> dict[str, np.ndarray]:
        """Return the unprepared arrays of `tissue` by name, memory-mapped if the atlas is local."""
        return {n: self.atlas.read_array(f"{self.directory}/{n}.npy") for n in self.array_names}

    def load_expression(self, tissue: Tissue) -> Expression:
        """Return the expression of `tissue`, with the dataset of `preparation` if it is stored."""
        options = self.preparation
        if options is None or not self.is_prepared(options):
            return build_expression(tissue, {})
        return build_expression(tissue, {options: self.load_prepared(tissue, options)})

    def check_values(self, tissue: Tissue) -> None:
        """Raise `CorruptAtlasError` if the values of `tissue` are missing or truncated."""
        size = self.atlas.directory.list_sizes(self.directory).get("values.npy", 0)
        if size <= 4 * tissue.gene_count * tissue.sample_count:
            raise self.atlas.make_corruption_error(f"{self.directory}/values.npy")
        if tissue.modality.is_single_cell:
            self.load_arrays(tissue)

    def is_prepared(self, options: PreparationOptions) -> bool:
        """Return whether the atlas has all files of this tissue as prepared with `options`.

        A missing or truncated file is not an error, since the values can be prepared again.
        """
        directory = self._get_directory(options)
        with suppress(CorruptAtlasError):
            sizes: dict[str, int] = self.atlas.read_json(f"{directory}/facts.json")["sizes"]
            return sizes.items() <= self.atlas.directory.list_sizes(directory).items()
        return False

    def store_prepared(
        self, options: PreparationOptions, arrays: Arrays, attributes: Mapping[str, Any]
    ) -> None:
        """Store the `arrays` and `attributes` of this tissue prepared with `options`."""
        directory = self._get_directory(options)
        sizes = {}
        for name, array in arrays.items():
            sizes[f"{name}.npy"] = self.atlas.write_array(f"{directory}/{name}.npy", array)
        self.atlas.write_json(f"{directory}/facts.json", {"facts": attributes, "sizes": sizes})

    def load_attributes(self, options: PreparationOptions) -> dict[str, Any]:
        """Return the dataset attributes of the stored preparation `options`."""
        return dict(self.atlas.read_json(f"{self._get_directory(options)}/facts.json")["facts"])

    def load_prepared_array(self, options: PreparationOptions, name: str) -> np.ndarray:
        """Return the array `name` of the stored preparation `options`."""
        return self.atlas.read_array(f"{self._get_directory(options)}/{name}.npy")

    def load_prepared(self, tissue: Tissue, options: PreparationOptions) -> xr.Dataset:
        """Load from the atlas the dataset of `tissue` that was prepared with `options`."""
        load = partial(self.load_prepared_array, options)
        attributes = self.load_attributes(options)
        codes = load("dropped")
        reasons = np.array(attributes.pop("reasons"), object)[codes[codes >= 0]]
        dropped = dict(zip(tissue.genes["gene"].to_numpy()[codes >= 0], reasons, strict=True))
        attributes |= {"dropped": dropped, "modality": tissue.modality.value}
        coords = build_gene_coordinates(tissue.genes.iloc[load("genes")])
        coords["sample"] = np.array(tissue.samples, object)[load("samples")]
        variables = [*PREPARED_VARIABLES, *(v for v in CELL_VARIABLES if v in self.array_names)]
        return make_dataset({v: load(v) for v in variables}, coords, attributes)

    def _get_directory(self, options: PreparationOptions) -> str:
        """Return the directory of the preparation `options`, relative to the atlas."""
        return f"{self.directory}/{hash_json(options.model_dump(exclude={'preset'}))[:12]}"


def get_atlas_source(tissue: Tissue) -> AtlasSource:
    """Return the source of a `tissue` that was opened from an atlas."""
    assert isinstance(tissue.source, AtlasSource)
    return tissue.source


def select_preparation(tissue: Tissue, options: PreparationOptions) -> Tissue:
    """Return `tissue`, set to load its stored dataset for `options` rather than prepare it again.

    A tissue that is not from an atlas is returned unchanged.
    """
    if not isinstance(tissue.source, AtlasSource) or tissue.source.preparation == options:
        return tissue
    return replace(tissue, source=replace(tissue.source, preparation=options))


class Atlas:
    """A directory of stored tissues. If `writable`, runs add the preparations they compute."""

    def __init__(self, directory: StorageDirectory, writable: bool = False) -> None:
        """Wrap the atlas in `directory`, without reading or creating it.

        If `writable`, runs store in it the prepared datasets that they compute.
        """
        self.directory, self.writable = directory, writable
        self._gene_tables: dict[str, pd.DataFrame] = {}

    def read_manifest(self) -> dict[str, Any] | None:
        """Return the manifest, or None if the directory is empty.

        Raises `StoreError` if the directory has other content, or an atlas of a newer format.
        """
        names = list_contents(self.directory)
        if not names:
            return None
        if MANIFEST_FILE not in names:
            raise StoreError(
                f"{self.directory.uri} contains something other than an atlas (such as "
                f"{min(names)}), and is left unchanged. Choose a new or empty directory."
            )
        manifest: dict[str, Any] = self.read_json(MANIFEST_FILE)
        if manifest["format_version"] > FORMAT_VERSION:
            raise StoreError(f"{self.directory.uri} was written by a newer distfish; upgrade.")
        return manifest

    def write_manifest(self, preparation: PreparationOptions | None) -> None:
        """Write `_atlas.json`, with the format version and the options `preparation`.

        Unless `preparation` is None, later runs on the atlas must use those options.
        """
        manifest = {"format": "distfish atlas", "format_version": FORMAT_VERSION}
        options = preparation.model_dump() if preparation else None
        self.write_json(MANIFEST_FILE, manifest | {"preparation": options})

    def list_tissues(self) -> list[Tissue]:
        """Return all stored tissues, sorted by name."""
        tissues = map(self._read_record, self._list_paths("tissues"))
        return sorted(tissues, key=lambda tissue: tissue.name)

    def read_tissue(self, name: str) -> Tissue:
        """Return the stored tissue `name`. Raises `CorruptAtlasError` if it is not stored."""
        return self._read_record(_get_record_path(name))

    def add_tissue(self, tissue: Tissue, read_options: Mapping[str, Any]) -> Tissue:
        """Store `tissue`, replacing any of the same name, and return the stored tissue."""
        genes_path = f"genes/{hash_json(tissue.genes.to_numpy().tolist())}.parquet"
        directory = f"arrays/{hash_json([tissue.name, tissue.fingerprint])}"
        if genes_path not in self._gene_tables:
            self.directory.write(genes_path, to_parquet(tissue.genes))
        arrays = tissue.source.load_arrays(tissue)
        for name, array in arrays.items():
            self.write_array(f"{directory}/{name}.npy", array)
        provenance = tissue.provenance
        record = {name: getattr(tissue, name) for name in _TISSUE_KEYS}
        record |= {name: getattr(provenance, name) for name in _PROVENANCE_KEYS}
        record |= {"genes": genes_path, "uri": directory, "arrays": list(arrays)}
        record |= {"reading": read_options, "source": provenance.location}
        record["versions"] = get_versions()
        record["cells"] = {"count": provenance.cell_count, "genes": provenance.detected_gene_count}
        record["diagnostics"] = serialize_diagnostics(tissue.diagnostics)
        self.write_json(_get_record_path(tissue.name), record)
        return self.read_tissue(tissue.name)

    def remove_unused(self, tissues: list[Tissue]) -> None:
        """Remove the records and arrays of all but `tissues`, including incomplete ones."""
        used = {_get_record_path(tissue.name) for tissue in tissues}
        used |= {get_atlas_source(tissue).directory for tissue in tissues}
        for path in [*self._list_paths("tissues"), *self._list_paths("arrays")]:
            if path not in used:
                self.directory.remove_path(path)

    def remove_orphan_files(self) -> None:
        """Delete the temporary files and unreferenced arrays that a killed writer left.

        The caller must hold the directory's lease (its write lock).
        """
        for name in self.directory.list_names():
            if name.startswith(SCRATCH_PREFIX):
                self.directory.remove_path(name)
        self.remove_unused(self.list_tissues())

    def read_array(self, path: str) -> np.ndarray:
        """Return the array at `path`. In a local atlas it is a read-only memory map."""
        try:
            if self.directory.is_local:
                return np.asarray(np.load(self.directory.get_path(path), mmap_mode="r"))
            return np.asarray(np.load(io.BytesIO(self.directory.read(path) or b"")))
        except OSError, ValueError, EOFError:
            raise self.make_corruption_error(path) from None

    def read_json(self, path: str) -> Any:
        """Return the parsed JSON file at `path`, relative to the atlas."""
        try:
            return json.loads(self.directory.read(path) or b"")
        except ValueError:
            raise self.make_corruption_error(path) from None

    def write_array(self, path: str, array: np.ndarray) -> int:
        """Write `array` to `path` in NumPy's format, and return the file size in bytes."""
        buffer = io.BytesIO()
        np.save(buffer, np.ascontiguousarray(array), allow_pickle=False)
        self.directory.write(path, buffer.getvalue())
        return buffer.tell()

    def write_json(self, path: str, content: Any) -> None:
        self.directory.write(path, json.dumps(content).encode())

    def make_private(self) -> None:
        """Create a missing local directory with mode 0700, since an atlas has patients' values."""
        if self.directory.is_local:
            with self.directory.wrap_errors("write to"):
                os.makedirs(self.directory.root, 0o700, exist_ok=True)

    def _list_paths(self, parent: str) -> list[str]:
        """Return the paths in the subdirectory `parent` whose names are hashes.

        Paths are relative to the atlas. Any files that the user put there are thus omitted.
        """
        return [
            f"{parent}/{n}" for n in self.directory.list_names(parent) if _DIGEST_NAME.fullmatch(n)
        ]

    def _read_record(self, path: str) -> Tissue:
        """Return the tissue that the record at `path` describes, migrating one of format 1."""
        record = self.read_json(path)
        if "diagnostics" not in record:
            record = migrate_atlas_record(record)
        fields = {key: record[key] for key in _PROVENANCE_KEYS}
        fields |= {"groups": tuple(record["groups"]), "location": record["source"]}
        fields["cell_count"] = record["cells"]["count"]
        fields["detected_gene_count"] = record["cells"]["genes"]
        return Tissue(
            record["name"],
            self._read_gene_table(record["genes"]),
            tuple(record["samples"]),
            Modality(record["modality"]),
            record["fingerprint"],
            AtlasSource(self, record["uri"], record["arrays"], record["reading"]),
            Provenance(**fields),
            record["covariates"],
            tuple(record["donors"]),
            tuple(deserialize_diagnostics(record["diagnostics"])),
        )

    def _read_gene_table(self, path: str) -> pd.DataFrame:
        """Return the gene table at `path`. It is cached, so that tissues share one object."""
        if path not in self._gene_tables:
            try:
                table = pq.ParquetFile(io.BytesIO(self.directory.read(path) or b"")).read()
            except OSError, ValueError:
                raise self.make_corruption_error(path) from None
            self._gene_tables[path] = pd.DataFrame(table.to_pydict(), dtype=object)
        return self._gene_tables[path]

    def make_corruption_error(self, path: str) -> CorruptAtlasError:
        """Return the error for a missing or unreadable file at `path`."""
        return CorruptAtlasError(
            f"{self.directory.uri.rstrip('/')}/{path} is missing or damaged. Run "
            "`distfish prepare` on the source files again."
        )


def _get_record_path(tissue_name: str) -> str:
    """Return the path of a tissue's JSON record, relative to the atlas."""
    return f"tissues/{hash_json(unescape_tissue_name(tissue_name))}.json"
