"""``distfish.prepare``: write an atlas, or add tissues to one."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import pandas as pd

from distfish.api.signatures import type_matrix_function
from distfish.atlas.cache import move_to_atlas
from distfish.atlas.opening import apply_atlas_preparation
from distfish.atlas.storage import Atlas, CorruptAtlasError, get_atlas_source
from distfish.core.errors import DistfishError, StoreError
from distfish.core.tissue import ReadResult, Tissue, TissueFailure, select_parsed
from distfish.io.gene_sets.baits import read_baits
from distfish.options.inputs import Matrix
from distfish.options.preparation import PreparationOptions
from distfish.options.reading import ReadOptions
from distfish.options.study import PrepareOptions
from distfish.pipeline.context import open_context
from distfish.store.directory import StorageDirectory
from distfish.store.lease import acquire_lease
from distfish.system.signals import exit_on_termination_signal


@type_matrix_function(PrepareOptions)
def prepare(matrix: Matrix, **options: Any) -> pd.DataFrame:
    """Prepare tissues once and store them as an atlas, which any analysis accepts as ``matrix``.

    Preparation normalises the values, filters the genes, and regresses out covariates and hidden
    factors. Repeating an interrupted call resumes it. A call with other tissues adds them to the
    atlas, and prepares them with the options of the first call.

    Returns
    -------
    pandas.DataFrame
        One row per tissue, with its ``status``, ``units``, the numbers of ``samples``, ``genes``
        and ``factors``, and the ``reason`` if it was not prepared.

    Raises
    ------
    InputError
        If the matrix cannot be read, or an option is invalid.
    StoreError
        If ``out`` cannot be written, or contains a different tissue of the same name.

    See Also
    --------
    Session : Keep prepared tissues for the duration of a Python session.

    Examples
    --------
    >>> import tempfile
    >>> import distfish
    >>> data = distfish.simulate(tissues=2, genes=1000, samples=40)
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     distfish.prepare(data.tissues, out=directory)["status"].tolist()
    ['prepared', 'prepared']
    """
    user_options = PrepareOptions.parse(options)
    atlas = Atlas(StorageDirectory(user_options.out), writable=True)
    settings = apply_atlas_preparation(user_options, [atlas])
    with open_context(matrix, read_baits(user_options.bait), settings, "threads") as context:
        preparation = context.options.select_group(PreparationOptions)
        atlas.make_private()
        with exit_on_termination_signal(), acquire_lease(atlas.directory):
            # Another writer may have started it meanwhile.
            apply_atlas_preparation(preparation, [atlas])
            parsed, read_options = (
                select_parsed(context.tissues),
                settings.select_group(ReadOptions),
            )
            existing = {tissue.name: _find_stored_tissue(atlas, tissue) for tissue in parsed}
            atlas.write_manifest(preparation)
            stored = {
                t.name: existing[t.name] or move_to_atlas(atlas, t, read_options) for t in parsed
            }
            tissues = [stored[t.name] if isinstance(t, Tissue) else t for t in context.tissues]
            errors = replace(context, tissues=tissues).fill_atlas()
            atlas.remove_orphan_files()
    return pd.DataFrame(
        [_build_status_row(tissue, preparation, errors.get(tissue.name)) for tissue in tissues]
    )


def _find_stored_tissue(atlas: Atlas, tissue: Tissue) -> Tissue | None:
    """Return the copy of ``tissue`` in ``atlas``, or None if it is missing or corrupt.

    Raise ``StoreError`` if the atlas has other values or donors under the same name.
    """
    with suppress(CorruptAtlasError):
        stored = atlas.read_tissue(tissue.name)
        if stored.fingerprint != tissue.fingerprint or list(stored.donors) != list(tissue.donors):
            raise StoreError(
                f"{atlas.directory.uri} holds another tissue named {tissue.name!r}. Rename this "
                "one, or choose another directory."
            )
        get_atlas_source(stored).check_values(stored)
        return stored
    return None


def _build_status_row(
    tissue: ReadResult, preparation: PreparationOptions, error: BaseException | None
) -> dict[str, Any]:
    """Return the row for ``tissue`` in the table that ``prepare`` returns.

    ``error`` is the exception that its preparation raised, or None. A prepared tissue gets its
    units and its numbers of genes and factors from the atlas, and any other tissue gets a reason.
    """
    row = {"tissue": tissue.name, "status": "prepared", "samples": tissue.sample_count}
    row |= {"genes": 0, "units": "", "factors": 0, "reason": ""}
    if isinstance(tissue, TissueFailure):
        return row | {"status": tissue.status.value, "reason": tissue.reason.render()}
    if error is not None:
        reason = error.message if isinstance(error, DistfishError) else repr(error)
        return row | {"status": "failed", "reason": reason}
    attributes = get_atlas_source(tissue).load_attributes(preparation)
    return row | {name: attributes[name] for name in ("genes", "units", "factors")}
