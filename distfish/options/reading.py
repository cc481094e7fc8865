"""Options that control how inputs are read and split into tissues."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from distfish.core.limits import MAX_TISSUE_SAMPLES, MIN_SAMPLES
from distfish.core.tissue_names import TissueName
from distfish.options.base import REPEATABLE, Options, Strings
from distfish.options.inputs import GENE_NAMES_DESCRIPTION, Location, Table


def _unwrap_tables(value: Any) -> Any:
    """Return the only item of a list or tuple, None for an empty one, or else ``value`` itself.

    Runs and atlases record a single sample table in that form.
    """
    if isinstance(value, list | tuple) and len(value) < 2:
        return next(iter(value), None)
    return value


class ReadOptions(Options):
    """The sample table, the selection of tissues and cells, and the format of the matrix."""

    samples: Annotated[Table | Sequence[Table] | None, BeforeValidator(_unwrap_tables)] = None
    """Sample table, with one row per sample and columns such as tissue, donor and covariates. Each
    cohort may have its own table."""
    tissue_column: str | None = None
    """Column of the sample table that contains the tissue. The default is 'SMTSD' or 'tissue', and
    'cell_type' for single cells."""
    sample_column: str | None = None
    """Column of the sample table that contains the sample identifiers. The default is the column
    that best matches the matrix."""
    donor_column: str | None = None
    """Column of the sample table that contains the donor. Not needed for GTEx, whose sample
    identifiers include the donor."""
    merge_samples: bool = True
    """Average duplicate samples, and samples from the same donor, so that they count once."""
    tissues: Annotated[Sequence[TissueName], REPEATABLE] = ()
    """Tissues to analyse. The default is all tissues."""
    min_samples: int = Field(default=20, ge=MIN_SAMPLES)
    """Skip tissues with fewer than this number of independent samples."""
    covariates: Strings = ()
    """Columns of the sample table to regress out, such as age or sex."""
    cells: Literal["auto", "yes", "no"] = "auto"
    """Whether the matrix contains single cells. 'auto' infers this from the values."""
    within: Strings = ()
    """Cell annotations that, together with the donor, identify the sample of each cell. The default
    is those with names such as 'sample' or 'batch', or with a sample-like effect on expression."""
    across_samples: bool = False
    """For single cells, count differences between donors and samples as co-expression. By default,
    only variation within a sample counts."""
    subset: Strings = ()
    """Use only the cells with this annotation, written as COLUMN=VALUE."""
    min_detection: float = Field(default=0.05, ge=0, le=1)
    """Drop genes that are detected in less than this fraction of the cells of a cell type."""
    metacells: int = Field(default=2000, ge=100, le=MAX_TISSUE_SAMPLES)
    """Aggregate a cell type with more cells than this into about this number of metacells."""
    id_map: Table | None = None
    """Table that maps the matrix's identifiers (probe, Entrez or Ensembl) to gene symbols."""
    gene_names: Annotated[Sequence[Location], REPEATABLE] = Field(
        default=(), description=GENE_NAMES_DESCRIPTION
    )
    layer: str | None = None
    """Part of the input to read: an AnnData layer (or 'raw'), a NetCDF variable, an R object or
    assay, a 10x genome, or the value column of per-sample files."""
    sheet: str | None = None
    """Excel sheet to read. By default, each sheet is read as a tissue."""
    orientation: Literal["auto", "genes-in-rows", "samples-in-rows"] = "auto"
    """Whether the rows of the matrix are genes or samples. 'auto' searches the row and column names
    for the bait genes."""
    id_column: str | None = None
    """Column of the matrix that contains the row names. The default is the first column."""
    columns: Strings = ()
    """Columns of the matrix that contain expression values, as names or patterns such as 'LFQ*'. By
    default, they are inferred from their contents."""
    ignore_columns: Strings = ()
    """Columns of the matrix to ignore, as names or patterns."""
    rows: Strings = ()
    """Rows of the matrix that contain expression values, as names or patterns."""
    ignore_rows: Strings = ()
    """Rows of the matrix to ignore, as names or patterns."""
    decimal: Literal["auto", "point", "comma"] = "auto"
    """Decimal separator in text files. Set it if numbers such as 1,234 are ambiguous."""
    cache: Location | None = None
    """Directory or URI in which parsed and prepared inputs are cached for later runs."""
