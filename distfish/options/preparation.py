"""Options that turn a tissue's values into residual expression."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from distfish.options.base import Options

_PAPER_PRESET = {
    "min_expression": 0.1,
    "pseudocount": 0.01,
    "factors": 25,
    "factor_model": "peer",
    "min_samples": 101,
}


class PreparationOptions(Options):
    """Normalisation, gene filters and the removal of hidden factors."""

    units: Literal["auto", "counts", "linear", "proportions", "log"] = "auto"
    """Scale of the expression values: read counts, linear values (TPM, FPKM, intensities),
    proportions or logarithms. 'auto' infers it from the values."""
    min_expression: float = Field(default=1.0, ge=0)
    """Drop genes whose median expression is below this value (in CPM for counts). Not applied to
    log-scale data."""
    pseudocount: float = Field(default=1.0, gt=0)
    """Constant added to the values before the log transformation."""
    max_missing: float = Field(default=0.2, ge=0, lt=1)
    """Drop genes with more than this fraction of missing values."""
    factors: Literal["auto"] | Annotated[int, Field(ge=0, le=200)] = "auto"
    """Number of hidden factors, such as batch effects, to regress out. 'auto' chooses the number
    for each tissue, and 0 removes none."""
    factor_model: Literal["pca", "peer"] = "pca"
    """Method for estimating hidden factors: principal components or PEER."""
    preset: Literal["paper"] | None = None
    """Prepare the data as in the GeneFishing paper: a minimum expression of 0.1, a pseudocount of
    0.01, --factors=25, --factor-model=peer and --min-samples=101. Explicit options override it."""

    def copy_without_factors(self) -> PreparationOptions:
        """Return a copy that removes no hidden factors."""
        return self.model_copy(update={"factors": 0})

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, values: dict[str, Any]) -> dict[str, Any]:
        """Return ``values`` with the GeneFishing paper's settings added, if ``preset`` is "paper".

        Options that are already in ``values`` take precedence.
        """
        if values.get("preset") != "paper":
            return values
        preset = {name: value for name, value in _PAPER_PRESET.items() if name in cls.model_fields}
        return preset | values
